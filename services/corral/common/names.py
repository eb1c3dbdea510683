"""Ollama's rules for model names, and our own ids."""

import secrets
import time

_IMPLIED_PREFIXES = ("registry.ollama.ai/", "library/")


def canonical_model(name: str) -> str:
    """One spelling for all the names that Ollama takes to be the same model."""
    name = name.strip().lower().removesuffix(":local")
    for prefix in _IMPLIED_PREFIXES:
        name = name.removeprefix(prefix)
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def sortable_id() -> str:
    """Unique, and in order of age."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"
