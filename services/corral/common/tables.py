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


class CrashCountRow(SQLModel, table=True):
    """Work that was taken over, and has not yet outlasted its new process's first moments."""

    __tablename__ = "common_crash_counts"

    key: str = Field(primary_key=True)
    crashes: int
