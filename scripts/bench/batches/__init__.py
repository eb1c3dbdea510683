"""The benchmark of batches: `make bench-batches`."""
