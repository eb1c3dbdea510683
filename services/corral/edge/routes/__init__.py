"""Each module here has a `router`, and the edge serves them all."""
