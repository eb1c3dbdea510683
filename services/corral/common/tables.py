"""The one table that no service owns."""

from datetime import datetime

from sqlmodel import Field, SQLModel


class ExecutorRow(SQLModel, table=True):
    """A process that holds durable work. DBOS itself does not notice when one dies."""

    __tablename__ = "common_executors"

    id: str = Field(primary_key=True)
    alive_until: datetime
    taken_over: bool
    """It is dead, and `alive_until` is how long another has for handing its work on."""
