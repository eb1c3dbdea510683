"""Runs that start by the clock. docs/schedules.md has the rules."""
