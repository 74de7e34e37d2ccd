"""The MCP server, by which an editor or another agent fills and steers the board."""
