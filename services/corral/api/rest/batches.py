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
    details: str = ""
    """More for the model to know, such as a character's gender."""
    exceptions: tuple[str, ...] = ()
    """Longer words that hold the term, and in which it does not count."""


class SourceFile(Request):
    name: str
    """Only a label: no server opens it."""
    text: str = ""
    parts: tuple[str, ...] = ()
    """In place of `text`, the ids of the uploaded parts that make it up."""
    format: Literal["tagged", "records"] | None = None
    """Paragraphs with markup such as `<em1>text</em1>`, which answers must keep; or records among texts."""


class Definition(Request):
    """All that a batch is made of."""

    settings: Settings
    files: list[SourceFile]
    glossary: list[Term] = []
    records: bool = False
    """The files hold a JSON object on each line, and each is one chunk."""
    origin: str = ""
    """Where the caller keeps the batch's files. It is only shown."""


class AboutBatch(Request):
    definition: Definition | None = None
    """Absent is the one that last ran."""


class PlanRequest(AboutBatch):
    model_config = examples({"definition": _DEFINITION})

    only: list[str] = []
    """File names or patterns, such as `ch1*`."""


class ChunkAddress(Request):
    file: str = ""
    """May be empty when the batch has one file."""
    number: int
    """From 1, within the file, as the last run showed it."""


class RunBatchRequest(PlanRequest):
    chunks: list[ChunkAddress] = []
    """In place of `only`: pay for these chunks alone."""
    max_calls: int | None = None
    patience_seconds: float | None = None
    """How long to keep trying while no call gets through: by default 300, or 10 before the first has."""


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
    confirm: bool = False
    """Instead of `text`: the chunk's corrections are right as they are, though they are flagged."""
    revision: str = ""
    """The chunk's, as it was read. If it has changed since, the request fails with 409."""
    paragraph: int = 0
    """Only this one of the chunk's `paragraphs`, from 1."""
    here_only: bool = False
    """Leave other chunks with the same source as they are."""


class Paragraph(Reply):
    """A paragraph, or the part of a long one that lies in a chunk."""

    start: int
    """Where its source starts in the file's text, in characters."""
    source: str
    after: str
    """The white space that follows it in the source."""
    continues: bool
    """The next one is more of the same paragraph."""
    state: ChunkState
    reason: str
    output: str
    """While it is flagged, this is its correction, if it has one."""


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
    earlier_output: str = ""
    """For a chunk that is flagged or pending: the text that it last had, such as an earlier model's."""
    revision: str = ""
    """Changes when its source or its text does."""
    paragraphs: list[Paragraph] = []
    """For text, where they are asked for. An answer that cannot be matched to its paragraphs is one."""
    twins: list[ChunkAddress] = []
    """After a correction: other chunks with the same source, which were changed too."""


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
    """A batch's last run. The counts of chunks are the whole batch's."""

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
    """Those that it was for, once it has ended. While it runs, the 20 that it has finished last."""
    selected: Counts | None = None
    """The chunks that it was for."""
    origin: str = ""
    """As in its definition."""


class BatchList(Reply):
    batches: list[Batch]


class Cause(Reply):
    why: str
    chunks: int
    addresses: list[str] = []
    """The first 100 of them, such as `ch1.txt:3`, where a stored answer has failed a check."""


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
    """The first 1,000 flagged chunks, without their text. One that the last run lacked has the number 0."""
    warnings: list[str]
    snapshot: str
    """The hash of all wire and verdict settings. It is for reports, and decides nothing."""
    last_run: Batch | None = None
    kept: int = 0
    """Of `ok`, those whose text is frozen."""
    kept_files: list[str] = []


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
    part: str = ""
    """For a chunk that is done in smaller parts: which, such as `2`, or `2.1` for a part of that."""


class ChunkTrace(Reply):
    chunk: Chunk
    stages: list[StageTrace]


class Rerolled(Reply):
    rerolled: int


class Correction(Reply):
    """A person's text for a paragraph or a record."""

    file: str
    start: int = 0
    """Where its source starts in the file's text. It tells equal paragraphs apart."""
    source: str
    """As it was when the correction was made."""
    text: str
    stage: str = ""
    """Empty is the last stage."""
    kept: bool = False
    """It is a model's text, and frozen."""
    record: str = ""
    """For a record, the hash of its fields. Without it, the record is found by `source`."""
    created_at: datetime | None = None
    unused: bool = False
    """The last run had no paragraph for it."""
    replaces: str | None = None
    """In an import: the text that was edited. A correction that says something else is then not replaced."""


class CorrectionPage(Reply):
    corrections: list[Correction]
    next: str
    """The next page's `after`; empty on the last."""


class ImportCorrectionsRequest(Request):
    model_config = examples({"corrections": [{"file": "one.txt", "source": "Es schneite.", "text": "Snow."}]})

    corrections: list[Correction]


class RefusedCorrection(Reply):
    index: int
    """In the request, from 0."""
    reason: str


class ImportedCorrections(Reply):
    added: int
    present: int
    refused: list[RefusedCorrection]


class KeepRequest(Request):
    model_config = examples({"files": ["one.txt"]})

    files: list[str] = []
    """Names or patterns. Empty is every file that is finished."""
    release: bool = False
    """Unfreeze them instead."""


class KeptFiles(Reply):
    files: list[str]
    """Those that were kept, or released."""


class RenameRequest(AboutBatch):
    model_config = examples({"old": "Lin", "new": "Lynn", "dry_run": True})

    old: str
    """The term's target, or its source."""
    new: str
    everywhere: bool = False
    """Also in chunks whose source does not have the term."""
    dry_run: bool = False


class Excerpt(Reply):
    file: str
    number: int
    old: str
    new: str


class Renamed(Reply):
    source: str
    old: str
    """The target that the term had."""
    places: int
    chunks: int
    changes: list[Excerpt]
    """The first 1,000 of the places."""
    left: list[Excerpt]
    """The first 1,000 places that keep the old word: it has another ending, or the source lacks the term."""
