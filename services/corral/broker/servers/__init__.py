"""MCP servers. Importing the SDK is slow, so only `pool` is imported until one is configured."""
