"""What a run does next, decided from its stored steps. Pure code."""
