"""Making a worktree ready to work in: copied files and installed dependencies."""
