"""Ollama's rules for model names, and our own ids."""

import secrets
import time
from collections.abc import Iterable
from fnmatch import fnmatchcase

_IMPLIED_PREFIXES = ("https://", "http://", "registry.ollama.ai/", "library/")


def canonical_model(name: str) -> str:
    """One spelling for all the names that Ollama takes to be the same model."""
    name = name.strip().lower().removesuffix(":local")
    for prefix in _IMPLIED_PREFIXES:
        name = name.removeprefix(prefix)
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def matches_model(canonical_name: str, patterns: Iterable[str] | None) -> bool:
    """`patterns` are names, or such as `qwen3*`. None matches every model."""
    return patterns is None or any(
        fnmatchcase(canonical_name, each.lower()) or fnmatchcase(canonical_name, canonical_model(each))
        for each in patterns
    )


def sortable_id() -> str:
    """A unique id that sorts by age."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"
