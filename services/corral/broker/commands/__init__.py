"""The operator's own programs as tools."""
