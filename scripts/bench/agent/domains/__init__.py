"""Each domain is an MCP server with invented data, and a suite of tasks on it."""
