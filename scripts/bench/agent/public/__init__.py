"""Tasks on MCP servers that other people wrote."""
