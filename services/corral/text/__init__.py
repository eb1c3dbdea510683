"""Text algorithms that several services use: chunking and keyword ranking. Pure code."""
