"""The bodies of /v1/batches."""

from datetime import datetime
from typing import Any, Literal

from corral.api.batches.settings import Settings
from corral.api.rest.base import Placement, Reply, Request, Usage, examples

ChunkState = Literal["pending", "ok", "flagged", "corrected"]

_DEFINITION = {
    "settings": {"stages": [{"name": "english", "model": "qwen3.5:9b", "prompt": "In English: {{ text }}"}]},
    "files": [{"name": "one.txt", "text": "Es schneite die ganze Nacht."}],
}
_CHUNK = {"file": "one.txt", "number": 1}


class PartIds(Request):
    model_config = examples({"ids": ["b87fcf964c4d9ea43e469fb867f778a302cd68f141b39b50b5efd7b45504b8a1"]})

    ids: list[str]
    """A part's id is the SHA-256 of its UTF-8 text, in hex."""


class Parts(Request):
    model_config = examples({"texts": ["Es schneite."]})

    texts: list[str]


class PartList(Reply):
    ids: list[str]


class Term(Request):
    source: str
    """With a `*` at its end, it also matches with any ending. So may an alias."""
    target: str
    note: str = ""
    aliases: tuple[str, ...] = ()
    forms: tuple[str, ...] = ()
    """Other spellings of the target that the glossary check accepts."""


class SourceFile(Request):
    name: str
    """Only a label: no server opens it."""
    text: str = ""
    parts: tuple[str, ...] = ()
    """In place of `text`, the ids of the uploaded parts that make it up."""


class Definition(Request):
    """All that a batch is made of."""

    settings: Settings
    files: list[SourceFile]
    glossary: list[Term] = []
    records: bool = False
    """The files hold a JSON object on each line, and each is one chunk."""


class AboutBatch(Request):
    definition: Definition | None = None
    """Absent is the one that last ran."""


class PlanRequest(AboutBatch):
    model_config = examples({"definition": _DEFINITION})

    only: list[str] = []
    """File names or patterns, such as `ch1*`."""


class RunBatchRequest(PlanRequest):
    max_calls: int | None = None
    patience_seconds: float | None = None
    """How long to keep trying while no call gets through: by default 300, or 10 before the first has."""


class ChunkAddress(Request):
    file: str = ""
    """May be empty when the batch has one file."""
    number: int
    """From 1, within the file."""


class ShowRequest(AboutBatch):
    model_config = examples({"chunk": _CHUNK})

    chunk: ChunkAddress


class RerollRequest(AboutBatch):
    model_config = examples({"chunks": [_CHUNK]})

    chunks: list[ChunkAddress] = []
    flagged: bool = False
    """Also every flagged chunk that another attempt could change."""
    stage: str = ""
    """Empty is the last stage that each chunk reached."""


class CorrectRequest(ShowRequest):
    model_config = examples({"chunk": _CHUNK, "text": "It snowed all night."})

    text: str = ""
    stage: str = ""
    """Empty is the last stage, or the one at which a record is flagged."""
    remove: bool = False
    """Take the correction back instead."""


class Chunk(Reply):
    file: str
    number: int
    state: ChunkState
    stage: str
    """The last stage that it reached."""
    reason: str
    """Why it is flagged: the gate's name, a colon, and the details."""
    before: str
    source: str
    """With `before` and `after`, the chunks join back to a file of text."""
    after: str
    output: str
    """Empty while the chunk is flagged or pending."""
    outputs: dict[str, str]
    """For a record: the text of each stage that it has passed."""


class ChunkList(Reply):
    chunks: list[Chunk]


class Counts(Reply):
    ok: int
    flagged: int
    pending: int


class FileSummary(Counts):
    name: str
    digest: str
    """Changes when the file's output does."""


class Batch(Counts):
    """A batch's last run. The counts cover the files that it was for."""

    name: str
    run_id: str
    state: Literal["running", "finished", "stopped", "failed", "cancelled", "interrupted"]
    """`stopped` has reached `max_calls`. A server takes an `interrupted` run up again."""
    error: str
    """Why it failed, or what it waits for."""
    chunks: int
    calls: int
    """The model calls that it paid for."""
    usage: Usage = Usage()
    reused: int
    """Stages of chunks that were settled before it began."""
    warnings: list[str]
    snapshot: str
    started_at: datetime
    updated_at: datetime
    files: list[FileSummary]
    """Once it is finished, stopped or failed."""


class BatchList(Reply):
    batches: list[Batch]


class Cause(Reply):
    why: str
    chunks: int


class Plan(Counts):
    name: str
    chunks: int
    corrected: int
    """Of `ok`, those with a person's text."""
    calls: int
    """The calls that are certain to be made."""
    calls_expected: int
    """With the later stages, if no answer fails."""
    calls_max: int
    """With every retry and escalation too."""
    reused: int
    """Stages of chunks that need no call of their own."""
    prompt_tokens: int
    output_tokens: int
    seconds: float | None = None
    """Like the tokens, an estimate for `calls_expected`. Absent until each model has answered once."""
    causes: list[Cause]
    flags: list[Chunk]
    """The first 1,000 flagged chunks, without their text."""
    warnings: list[str]
    snapshot: str
    """The hash of all wire and verdict settings. It is for reports, and decides nothing."""
    last_run: Batch | None = None


class Attempt(Reply):
    number: int
    text: str
    verdict: str
    """Why it fails today's gates; empty if it passes."""
    accepted: bool
    key: str
    model: str
    digest: str
    placement: Placement
    usage: Usage
    created_at: datetime


class StageTrace(Reply):
    name: str
    state: ChunkState
    messages: list[dict[str, str]] | None
    attempts: list[Attempt]
    """Oldest first, with those from before a re-roll."""
    output: str
    corrected_at: datetime | None = None
    wire: dict[str, Any]
    verdict: dict[str, Any]


class ChunkTrace(Reply):
    chunk: Chunk
    stages: list[StageTrace]


class Rerolled(Reply):
    rerolled: int
