"""The checkpoint service's tables."""

from datetime import datetime

from sqlmodel import Field, SQLModel


class AnswerRow(SQLModel, table=True):
    """What a model answered, raw and with no verdict."""

    __tablename__ = "checkpoint_answers"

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
