"""Batches: sources cut into chunks, sent through stages, and judged."""
