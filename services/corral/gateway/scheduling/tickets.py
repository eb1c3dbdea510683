"""What a relay and the scheduler tell each other. It is plain data, and holds no prompt."""

from enum import StrEnum
from typing import NamedTuple

from corral.api.v1 import common_pb2

INTERACTIVE: int = common_pb2.PRIORITY_INTERACTIVE
BATCH: int = common_pb2.PRIORITY_BATCH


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
    exact_window: bool = False
    """A model that is loaded with a larger window than `num_ctx` will not do."""
    load_options: str = ""
    """The options besides `num_ctx` whose change makes a host load the model again, as canonical text."""


class Ticket(NamedTuple):
    want: Want
    marks: tuple[int, ...] = ()
    """Hashes of the conversation up to each of its last messages, the whole of it first."""
    prompt_chars: int = 0
    """Tools and calls included. 0 for embeddings."""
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
    num_ctx: int = 0
    """The larger window that the host has loaded, to send in place of the call's own. 0 keeps the call's."""


class Outcome(NamedTuple):
    """How a call ended. The default says nothing about the host, as when the caller left."""

    answered: bool = False
    load_seconds: float | None = None
    """What the host spent on loading the model; None if it does not say."""
    read_seconds: float = 0
    """What the host spent on the prompt; 0 if it does not say."""
    failure: str = ""
    """The host's words, if the failure may be its own."""
    blame: tuple[tuple[str, str], ...] = ()
    """The hosts whose failure of this call is now known to be their own, each with its words."""
    write_seconds: float = 0
    """What the host spent on the answer; 0 if it does not say."""
    prompt_tokens: int = 0
    """The cached ones included."""
    cached_tokens: int | None = None
    """None if the host does not say."""
    output_tokens: int = 0
    first_byte_seconds: float = 0
    """From the grant to the host's first byte."""
    host_seconds: float = 0
    """For which it held its slot. This and the tokens count against a budget, answered or not."""
