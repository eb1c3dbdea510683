"""Leads a small model through a task. Pure code: docs/small-models.md has the rules and what each earns."""
