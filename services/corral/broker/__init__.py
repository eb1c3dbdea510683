"""Knows which tools and skills exist, runs the tools, and keeps each team's knowledge."""
