"""A run and its steps as values, which every other part of the agent reads. Pure code."""
