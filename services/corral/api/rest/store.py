"""The bodies of /v1/store."""

from datetime import datetime
from typing import Any

from corral.api.rest.base import Placement, Reply, Request, Usage, examples


class ModelStats(Reply):
    model: str
    answers: int
    salted: int
    """Of those, the ones with a salt, such as the turns of agent runs."""
    characters: int
    usage: Usage


class StoreStats(Reply):
    models: list[ModelStats]
    calls_saved: int
    """Calls that were asked for, and served from the store."""
    host_seconds_saved: float


class ExportedAnswer(Reply):
    """An answer with all that its key is made of, but for the team."""

    key_format: str
    salt: str
    attempt: int
    digest: str
    request: str
    """JSON, as the exact text that the key covers."""
    model: str
    message: dict[str, Any]
    done_reason: str
    failure: str
    placement: Placement
    usage: Usage
    created_at: datetime


class AnswerPage(Reply):
    answers: list[ExportedAnswer]
    next: str
    """The next page's `after`; empty on the last."""


class ImportRequest(Request):
    """Takes the `answers` of an exported page."""

    model_config = examples({"answers": []})

    answers: list[ExportedAnswer]


class Imported(Reply):
    added: int
    present: int


class PruneRequest(Request):
    model_config = examples({"dry_run": True, "unused_days": 90})

    dry_run: bool = False
    unused_days: float = 0
    """Only answers that were neither made nor reused in this many days."""
    model: str = ""


class Pruned(Reply):
    deleted: int
    in_use: int
    """Answers that met the conditions, but that a batch still uses."""
    host_seconds: float
    """What the deleted answers cost to make."""
