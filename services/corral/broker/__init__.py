"""Knows which tools and skills exist, and runs the tools."""
