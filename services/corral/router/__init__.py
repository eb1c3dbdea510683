"""Which model and which tool tags suit an input."""
