"""What the gateway knows about a model."""

from dataclasses import dataclass
from typing import Any

from corral.common.names import canonical_model

Entry = dict[str, Any]
"""One model, as /api/tags or /api/ps lists it. Clients get it in this form, whatever the host's engine."""

ENGINE_NOTES = "corral"
"""The key of an entry under which its engine keeps what it needs later. Clients do not get it."""


@dataclass(frozen=True)
class Facts:
    """What a host tells of one of its models. A number is 0 when unknown."""

    capabilities: tuple[str, ...]
    parameter_count: int = 0
    context_length: int = 0
    """What it was trained for."""
    num_ctx: int = 0
    """From its Modelfile."""
    fixed_window: int | None = None
    """The window, on a host where no request can change it."""
    slots: int = 0
    """The most calls to it that the host runs at once."""
    weights: str = ""
    """Names its files. Models with equal weights share one place in the host's memory."""
    names_repeat_penalty: bool = False
    """Its Modelfile does."""
    provisional: bool = False
    """The rest is known only once the model has been loaded or called."""


def count_in(value: object, limit: int) -> int:
    """Whoever made the model's file wrote such a value, so one that is no count is taken as unknown."""
    return int(value) if isinstance(value, int | float) and 0 < value < limit else 0


def by_name(entries: list[Entry]) -> dict[str, Entry]:
    return {canonical_model(entry["name"]): entry for entry in entries}


def for_clients(entry: Entry) -> Entry:
    return {key: value for key, value in entry.items() if key != ENGINE_NOTES}


def is_cloud(name: str, entry: Entry | None = None) -> bool:
    """Whether a host would send the prompt on to Ollama's cloud. `name` is canonical."""
    return name.endswith((":cloud", "-cloud")) or bool(entry and entry.get("remote_host"))
