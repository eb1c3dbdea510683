"""Guards the tool calls of other programs' agents. It runs no tool, and stores nothing."""
