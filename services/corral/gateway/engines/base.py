"""What the gateway needs of an engine. Each method raises a Fault for whatever goes wrong on the host."""

from collections.abc import AsyncGenerator, Iterable
from typing import NamedTuple, Protocol, runtime_checkable

from corral.common.answer_memory import AnswerMemory
from corral.gateway.membership import Member
from corral.gateway.models import Entry, Facts
from corral.gateway.shapes import Reply


class Inventory(NamedTuple):
    installed: list[Entry]
    loaded: list[Entry]
    version: str
    """The engine's; empty if the host does not tell."""


class HostCall(NamedTuple):
    """One try of a call on one host."""

    path: str
    body: bytes
    """Resolved, and in the encoding of `corral.inference.ollama_chat`. `path` is its endpoint there."""
    entry: Entry
    facts: Facts
    version: str
    team: str
    is_stored: bool
    """The answer will be kept under a key over the body."""
    silence_seconds: float
    memory: AnswerMemory
    may_shift: bool = False
    """Its prompt is cut to the window and may fill it, so the answer may push out more of the prompt."""


class PullStep(NamedTuple):
    status: str
    total_bytes: int
    completed_bytes: int


class Engine(Protocol):
    default_slots: int
    """For a host whose slots neither it nor the config tells."""
    facts_follow_digest: bool
    """Whether all hosts of one version say the same of a digest. If not, it depends on how each started."""

    async def recognises(self, host: Member) -> bool: ...

    async def survey(self, host: Member, known: Iterable[Entry]) -> Inventory:
        """`known` has the entries that hosts were last seen with, this host's first."""

    async def installed(self, host: Member, known: Iterable[Entry]) -> list[Entry]:
        """That part of a survey alone."""

    async def describe(self, host: Member, entry: Entry, load_seconds: float | None = None) -> Facts:
        """Only with `load_seconds` may it load or call the model. Without, the facts may be provisional."""

    def answer(self, host: Member, call: HostCall) -> AsyncGenerator[bytes, None]:
        """Whole lines, in the encoding of the call. An empty line only shows that the host is at work."""

    async def unload(self, host: Member, entry: Entry) -> bool:
        """False if the host keeps its models loaded."""


@runtime_checkable
class ModelLibrary(Protocol):
    """An engine that installs its own models."""

    async def show(self, host: Member, model: str, verbose: bool) -> Reply: ...

    def pull(self, host: Member, model: str) -> AsyncGenerator[PullStep, None]:
        """Its progress, up to the status `success`."""

    async def remove(self, host: Member, model: str) -> None: ...
