"""The agent benchmark: `make bench-agent`."""
