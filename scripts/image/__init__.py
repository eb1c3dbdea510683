"""Builds the image with no container engine, and completes a run in it."""
