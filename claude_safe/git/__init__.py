"""One directory, two views: the host's worktree and the sandbox's private git dir."""
