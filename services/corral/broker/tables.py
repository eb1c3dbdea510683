"""The broker's tables."""

from datetime import datetime

import sqlalchemy as sa
from sqlmodel import Field, Index, SQLModel

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


class CallRow(SQLModel, table=True):
    __tablename__ = "broker_calls"
    __table_args__ = (Index("broker_calls_by_team", "team", "id"),)

    id: str = Field(primary_key=True)
    """Sorts by age."""
    at: datetime = Field(index=True)
    team: str
    run_id: str = Field(index=True)
    tool: str
    arguments_json: str
    outcome: str
    seconds: float


class ResultPartRow(SQLModel, table=True):
    """A later part of a result that was cut.

    It is in the database so that any replica can serve `read_more`.
    """

    __tablename__ = "broker_result_parts"

    team: str = Field(primary_key=True)
    id: str = Field(primary_key=True)
    text: str
    created_at: datetime = Field(index=True)
    run_id: str | None = Field(default=None, index=True)


class ErasedRunRow(SQLModel, table=True):
    """A recently deleted run. A tool call of that run which ends afterwards must store no content."""

    __tablename__ = "broker_erased_runs"

    run_id: str = Field(primary_key=True)
    at: datetime = Field(index=True)


class OAuthRow(SQLModel, table=True):
    """What the MCP SDK keeps of a login: its tokens, its client, or a sign-in that is under way."""

    __tablename__ = "broker_oauth"

    key: str = Field(primary_key=True)
    value: str
    expires_at: datetime | None = None


class CollectionRow(SQLModel, table=True):
    __tablename__ = "broker_collections"
    __table_args__ = (Index("broker_collections_by_name", "team", "name", unique=True),)

    id: str = Field(primary_key=True)
    team: str
    name: str
    model: str = ""
    digest: str = ""
    """The digest of the model that embedded all its passages. Empty if it is searched by keywords alone."""
    in_pgvector: bool = False
    version: int = 0
    """Grows with each change, so that a replica knows when its index in memory is stale."""
    language: str = Field(default="", sa_column_kwargs={"server_default": ""})
    """The language in which its words are stemmed. Empty is English."""


class DocumentRow(SQLModel, table=True):
    __tablename__ = "broker_documents"

    collection_id: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    sha256: str
    """The hash of its passages, by which an unchanged document is recognised."""
    passages: int
    added_at: datetime
    origin: str = Field(default="", sa_column_kwargs={"server_default": ""})


class PassageRow(SQLModel, table=True):
    __tablename__ = "broker_passages"
    __table_args__ = (
        Index("broker_passages_by_document", "collection_id", "document"),
        {"sqlite_autoincrement": True},  # a stale index must never find another passage under an old id
    )

    id: int | None = Field(default=None, sa_column=sa.Column(_SERIAL, primary_key=True))
    collection_id: str
    document: str
    place: str
    text: str
    headings: str
    text_hash: str = Field(index=True)
    """The SHA-256 of what is embedded: the headings, then the text."""
    terms: bytes
    """The CRC-32 of each word's stem, as little-endian uint32."""


class EmbeddingRow(SQLModel, table=True):
    __tablename__ = "broker_embeddings"

    team: str = Field(primary_key=True)
    text_hash: str = Field(primary_key=True)
    digest: str = Field(primary_key=True)
    vector: bytes
    """Little-endian float32, of unit length."""
