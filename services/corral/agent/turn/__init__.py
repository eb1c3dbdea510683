"""One turn of the model: what to ask it, and what to make of its reply. Pure code."""
