"""What the gateway knows about a model."""

import re
from dataclasses import dataclass
from typing import Any, Self

from corral.common.names import canonical_model

Entry = dict[str, Any]
"""One model, as /api/tags or /api/ps lists it."""

_MODELFILE_NUM_CTX = re.compile(r"^num_ctx\s+(\d{1,9})\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Facts:
    """What /api/show says. It follows from the digest, so it is the same on every host."""

    capabilities: tuple[str, ...]
    parameter_count: int = 0
    context_length: int = 0
    """What it was trained for; 0 when unknown."""
    num_ctx: int = 0
    """From its Modelfile; 0 when that names none."""

    @classmethod
    def from_show(cls, shown: dict[str, Any]) -> Self:
        info = shown.get("model_info") or {}
        num_ctx = _MODELFILE_NUM_CTX.search(shown.get("parameters") or "")
        return cls(
            tuple(shown.get("capabilities") or ["completion"]),
            _count(info.get("general.parameter_count"), 2**63),
            _count(info.get(f"{info.get('general.architecture')}.context_length"), 2**31),
            int(num_ctx[1]) if num_ctx else 0,
        )


def _count(value: object, limit: int) -> int:
    """Whoever made the model's file wrote these, so one that is no count is taken as unknown."""
    return int(value) if isinstance(value, int | float) and 0 < value < limit else 0


def by_name(entries: list[Entry]) -> dict[str, Entry]:
    return {canonical_model(entry["name"]): entry for entry in entries}


def is_cloud(name: str, entry: Entry | None = None) -> bool:
    """Whether a host would send the prompt on to Ollama's cloud. `name` is canonical."""
    return name.endswith((":cloud", "-cloud")) or bool(entry and entry.get("remote_host"))
