"""The tool loop, and the runs and sessions that it leaves."""
