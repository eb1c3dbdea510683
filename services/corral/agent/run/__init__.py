"""Carries runs out: the loop, its calls to models and tools, and who drives and watches it."""
