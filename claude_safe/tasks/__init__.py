"""A task is a branch, a worktree, a sandbox and a tmux session, made and removed as a unit."""
