"""The checkpoint service's tables."""

from datetime import date, datetime

from sqlalchemy import Index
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
    """None for a turn of an agent's run: each holds the whole conversation, and the run has it already."""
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


class CorrectionRow(SQLModel, table=True):
    __tablename__ = "checkpoint_corrections"

    batch: str = Field(primary_key=True)
    source: str = Field(primary_key=True)
    stage: str = Field(primary_key=True)
    source_text: str
    text: str
    created_at: datetime


class SnapshotRow(SQLModel, table=True):
    """The settings behind a hash in a status row, so that a plan can name what changed."""

    __tablename__ = "checkpoint_snapshots"

    batch: str = Field(primary_key=True)
    id: str = Field(primary_key=True)
    settings_json: str
