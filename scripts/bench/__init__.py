"""Benchmarks. `make bench-NAME` runs the one in the folder NAME."""
