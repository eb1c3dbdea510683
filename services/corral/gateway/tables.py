"""What the gateway remembers across restarts."""

from datetime import date, datetime

from sqlalchemy import BigInteger, Index, text
from sqlmodel import Field, SQLModel


class HostRow(SQLModel, table=True):
    """A host as last seen, so that a digest stays pinned while its host is down."""

    __tablename__ = "gateway_hosts"

    name: str = Field(primary_key=True)
    url: str = ""
    models_json: str = "[]"
    """Its entries in /api/tags."""
    drained: bool = False
    version: str = ""


class FactsRow(SQLModel, table=True):
    __tablename__ = "gateway_model_facts"

    digest: str = Field(primary_key=True)
    """Then `@` and what else the facts depend on: see `Host.facts_key`."""
    facts_json: str


class UsageRow(SQLModel, table=True):
    """What a team used of a model on one day, in UTC."""

    __tablename__ = "gateway_usage"

    team: str = Field(primary_key=True)
    day: date = Field(primary_key=True)
    model: str = Field(primary_key=True)
    calls: int = Field(sa_type=BigInteger)
    prompt_tokens: int = Field(sa_type=BigInteger)
    output_tokens: int = Field(sa_type=BigInteger)
    host_seconds: float


class UsageSplitRow(SQLModel, table=True):
    """The same counts, by whom they were for."""

    __tablename__ = "gateway_usage_splits"

    team: str = Field(primary_key=True)
    user: str = Field(primary_key=True)
    day: date = Field(primary_key=True, index=True)
    key: str = Field(primary_key=True)
    agent: str = Field(primary_key=True)
    calls: int = Field(sa_type=BigInteger)
    prompt_tokens: int = Field(sa_type=BigInteger)
    output_tokens: int = Field(sa_type=BigInteger)
    host_seconds: float


class KeyRow(SQLModel, table=True):
    """A key that was made at run time, or a key of the config that has been used or revoked."""

    __tablename__ = "gateway_keys"

    sha256: str = Field(primary_key=True)
    team: str
    name: str = ""
    created_at: datetime | None = None
    """None for a key of the config."""
    expires: datetime | None = None
    last_used_at: datetime | None = None
    revoked_at: datetime | None = None


CALL_FILTERS = (
    "request_id",
    "run_id",
    "user",
    "batch",
    "agent",
    "key_id",
    "host",
    "alias",
    "model",
    "outcome",
)
"""Each has an index. As a rule, the earlier ones match fewer records."""


def _index_of_filled(name: str) -> Index:
    filled = text(f"\"{name}\" <> ''")
    return Index(
        f"ix_gateway_calls_{name}", "team", name, "number", sqlite_where=filled, postgresql_where=filled
    )


class CallRecordRow(SQLModel, table=True):
    """A `CallRecord`."""

    __tablename__ = "gateway_calls"
    __table_args__ = tuple(map(_index_of_filled, CALL_FILTERS))

    team: str = Field(primary_key=True)
    number: int = Field(primary_key=True, sa_type=BigInteger)
    run_id: str
    request_id: str
    route: str
    key_id: str
    user: str
    agent: str
    batch: str
    model: str
    alias: str
    host: str
    host_reason: str
    failed_attempts_json: str
    wait_seconds: float
    first_token_seconds: float
    seconds: float
    host_seconds: float
    load_seconds: float
    prompt_tokens: int = Field(sa_type=BigInteger)
    cached_tokens: int = Field(sa_type=BigInteger)
    output_tokens: int = Field(sa_type=BigInteger)
    outcome: str
    status: int
    reason: str
    error: str
    repeats: int = Field(sa_type=BigInteger)


class PromptRow(SQLModel, table=True):
    """The prompt and the answer of the record that has the same key."""

    __tablename__ = "gateway_prompts"

    team: str = Field(primary_key=True)
    number: int = Field(primary_key=True, sa_type=BigInteger)
    prompt: str
    answer: str


class ErasureRow(SQLModel, table=True):
    """A run or a user that was deleted lately. A replica may yet write a call that was under way then."""

    __tablename__ = "gateway_erasures"

    sha256: str = Field(primary_key=True)
    """Of the team, the record's field and its value."""
    number: int = Field(sa_type=BigInteger, index=True)
    """It holds for the records below this one."""
