"""Keeps a conversation inside the model's window. Pure code."""
