"""Stored answers, and the batches that are built on them."""
