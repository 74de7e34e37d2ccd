"""Git, worktrees, processes and the sandbox."""
