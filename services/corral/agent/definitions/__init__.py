"""Agents and their versions. docs/reference/agents.md has the rules."""
