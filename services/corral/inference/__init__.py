"""What services that call models share: the chat's encoding, its size, thinking, and an alias's fallback."""
