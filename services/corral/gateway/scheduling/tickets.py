"""What a relay and the scheduler tell each other. It is plain data, and holds no prompt."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from corral.api.v1 import common_pb2

INTERACTIVE: int = common_pb2.PRIORITY_INTERACTIVE


class Want(NamedTuple):
    """What a call needs of a host. Calls that want the same wait in one lane."""

    model: str
    num_ctx: int
    team: str
    priority: int = INTERACTIVE
    """Lower goes first."""
    digest: str = ""
    only_host: str = ""
    failed_on: frozenset[str] = frozenset()
    patient: bool = False
    """It is part of a run or a batch, so at its team's rate limit it waits, and is not refused."""


class Ticket(NamedTuple):
    want: Want
    marks: tuple[int, ...] = ()
    """Hashes of the conversation up to each of its last messages, the whole of it first."""
    prompt_chars: int = 0
    age: float = 0
    """Seconds since the call arrived. One that failed on a host keeps its place by this."""


class Reason(StrEnum):
    CONVERSATION = "conversation"
    MODEL_LOADED = "model_loaded"
    COLD_LOAD = "cold_load"
    SPREAD = "spread"
    LEAST_INFLIGHT = "least_inflight"


class Grant(NamedTuple):
    id: int
    host: str
    reason: Reason
    cold: bool
    """The host has to load the model."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a call ended. The default says nothing about the host, as when the caller left."""

    answered: bool = False
    load_seconds: float | None = None
    read_seconds: float = 0
    """What the host spent on the prompt."""
    failure: str = ""
    """The host's words, if the failure may be its own."""
    blame: tuple[tuple[str, str], ...] = ()
    """The hosts whose failure of this call is now known to be their own, each with its words."""
