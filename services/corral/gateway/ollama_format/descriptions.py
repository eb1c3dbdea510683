"""Describes a model as /api/show does, for a host that has no such route."""

from typing import Any

from corral.gateway.models import Entry, Facts


def description(entry: Entry, facts: Facts, engine: str) -> dict[str, Any]:
    info = {
        "general.architecture": engine,
        "general.parameter_count": facts.parameter_count,
        f"{engine}.context_length": facts.fixed_window or facts.context_length,
    }
    return {
        "details": entry["details"],
        "model_info": {key: value for key, value in info.items() if value},
        "capabilities": facts.capabilities,
        "modified_at": entry["modified_at"],
    }
