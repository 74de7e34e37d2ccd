"""The MCP client: the tools of the user's MCP servers, as tools like any other."""
