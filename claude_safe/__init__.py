"""Run coding agents unattended and in parallel, each in its own sandbox and git worktree."""

__version__ = "0.1.0"
