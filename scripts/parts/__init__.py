"""Real programs and models for the demo, tests and benchmarks, fetched on first need."""
