"""Runs that start by the clock. docs/reference/agents.md has the rules."""
