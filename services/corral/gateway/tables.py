"""What the gateway remembers across restarts."""

from sqlmodel import Field, SQLModel


class HostRow(SQLModel, table=True):
    """A host as last seen, so that a digest stays pinned while its host is down."""

    __tablename__ = "gateway_hosts"

    name: str = Field(primary_key=True)
    url: str = ""
    models_json: str = "[]"
    """Its entries in /api/tags."""
    drained: bool = False


class FactsRow(SQLModel, table=True):
    __tablename__ = "gateway_model_facts"

    digest: str = Field(primary_key=True)
    facts_json: str
