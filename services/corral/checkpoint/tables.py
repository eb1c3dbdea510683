"""The checkpoint service's tables."""

from datetime import date, datetime

from sqlalchemy import Index, false
from sqlmodel import Field, SQLModel


class AnswerRow(SQLModel, table=True):
    """What a model answered, raw and with no verdict."""

    __tablename__ = "checkpoint_answers"
    __table_args__ = (Index("checkpoint_answers_by_model", "team", "model", "created_at"),)

    key: str = Field(primary_key=True)
    team: str
    salt: str = Field(index=True)
    attempt: int
    model: str
    digest: str
    request_json: str | None
    """None for an agent's or the router's call, so that deleting a run leaves no copy of its input."""
    message_json: str
    done_reason: str
    failure: str
    host: str
    host_reason: str
    prompt_tokens: int
    output_tokens: int
    host_seconds: float
    created_at: datetime
    used_at: datetime


class SavingRow(SQLModel, table=True):
    """The calls that stored answers saved a team on one day, in UTC."""

    __tablename__ = "checkpoint_savings"

    team: str = Field(primary_key=True)
    day: date = Field(primary_key=True)
    calls: int
    host_seconds: float


class BatchRow(SQLModel, table=True):
    """A batch as it last ran. Its id is a hash of team and name, and is the `batch` of the rows below."""

    __tablename__ = "checkpoint_batches"

    id: str = Field(primary_key=True)
    team: str = Field(index=True)
    name: str
    definition: bytes
    """A `Definition` message, with all text moved into parts."""
    wires_json: str
    """For each stage, its resolved models."""
    pins_json: str
    """The digest of each model that the batch has used."""
    format: int = Field(1, sa_column_kwargs={"server_default": "1"})
    """1 if 0.1.0 ran it last, so that what it stored is still to be carried over. Else 2."""
    old_targets_json: str = Field("{}", sa_column_kwargs={"server_default": "{}"})
    """For each term's source, the targets that it no longer has, each with the time of the change."""


class RunRow(SQLModel, table=True):
    """A batch's last run. It is written often, so it stands apart from the large definition."""

    __tablename__ = "checkpoint_runs"

    batch: str = Field(primary_key=True)
    id: str = Field(unique=True)
    team: str = Field(index=True)
    running: bool
    owner: str
    """The process that works on it."""
    request: bytes
    """A `RunBatchRequest` message, without the definition."""
    report: bytes
    """A `Batch` message."""
    updated_at: datetime


class PartRow(SQLModel, table=True):
    __tablename__ = "checkpoint_parts"

    batch: str = Field(primary_key=True)
    id: str = Field(primary_key=True)
    team: str
    created_at: datetime
    text: bytes


class StatusRow(SQLModel, table=True):
    """How one stage of a chunk ended. It only spares judging again, and counts while its hashes match."""

    __tablename__ = "checkpoint_statuses"

    batch: str = Field(primary_key=True)
    source: str = Field(primary_key=True)
    """The hash of the chunk's source text."""
    stage: str = Field(primary_key=True)
    content: str
    wire: str
    verdict: str
    request: str
    """The key of the first attempt."""
    floor: int
    answer: str
    """The key of the accepted attempt, or of the last that failed."""
    reason: str
    """Empty unless the chunk is flagged."""
    # These three let a plan say why the content has changed.
    recipe: str
    terms_json: str
    num_predict: int
    text: str
    """While it is flagged, the text that it had before."""
    paragraphs_json: str = Field("", sa_column_kwargs={"server_default": ""})
    """The text for each of the chunk's paragraphs, if the model was asked to keep them."""
    split: bool = Field(False, sa_column_kwargs={"server_default": false()})
    """No answer kept the chunk's structure, so it is done in parts, which have rows of their own."""


class ChoiceRow(SQLModel, table=True):
    """Which of a request's attempts count. Without a row, the first that passes wins."""

    __tablename__ = "checkpoint_choices"

    batch: str = Field(primary_key=True)
    source: str = Field(primary_key=True)
    stage: str = Field(primary_key=True)
    request: str = Field(primary_key=True)
    floor: int
    """Attempts below it were rejected by a re-roll."""
    accepted: str
    accepted_attempt: int
    substitute: str = Field("", sa_column_kwargs={"server_default": ""})
    """Text that stands for the request's answer: that of an earlier request, renamed or carried over."""
    split: bool = Field(False, sa_column_kwargs={"server_default": false()})
    """The earlier request was done in parts, and so is this one."""


class CorrectionRow(SQLModel, table=True):
    """Text that no run replaces: a person's, or a model's that is kept."""

    __tablename__ = "checkpoint_corrections"
    __table_args__ = (Index("checkpoint_corrections_by_file", "batch", "file"),)

    batch: str = Field(primary_key=True)
    source: str = Field(primary_key=True)
    """For a record, the hash of its fields. For a paragraph, a random id."""
    stage: str = Field(primary_key=True)
    """Empty for a kept paragraph, which stands for whichever stage is the last."""
    source_text: str
    """As it was when the correction was made."""
    text: str
    created_at: datetime
    file: str = Field("", sa_column_kwargs={"server_default": ""})
    start: int = Field(-1, sa_column_kwargs={"server_default": "-1"})
    """In the file's text as it last ran. -1 for a record, and for a chunk that 0.1.0 corrected."""
    length: int = Field(0, sa_column_kwargs={"server_default": "0"})
    """Of the text there that it stands for. 0 while its paragraph is gone."""
    kept: bool = Field(False, sa_column_kwargs={"server_default": false()})


class SnapshotRow(SQLModel, table=True):
    """The settings behind a hash in a status row, so that a plan can name what changed."""

    __tablename__ = "checkpoint_snapshots"

    batch: str = Field(primary_key=True)
    id: str = Field(primary_key=True)
    settings_json: str
