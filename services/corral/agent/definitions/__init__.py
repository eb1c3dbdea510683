"""Agents and their versions. docs/agents.md has the rules."""
