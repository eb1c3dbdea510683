"""What the gateway remembers across restarts."""

from datetime import date

from sqlalchemy import BigInteger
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
