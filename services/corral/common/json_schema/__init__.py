"""Checks the JSON Schemas that callers and tools bring, and values against them, in bounded time."""
