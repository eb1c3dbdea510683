"""HTTP in, gRPC out. It translates, and decides nothing."""
