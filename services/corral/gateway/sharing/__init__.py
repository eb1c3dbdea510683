"""One scheduler for many replicas: the elected one grants the slots, and each relays its own calls."""
