"""The `run_steps` tool: a plan of tool calls, checked as a whole and then run round by round."""
