"""The tables that no service owns. They record which processes hold durable work."""

from datetime import datetime

from sqlmodel import Field, SQLModel


class ExecutorRow(SQLModel, table=True):
    """A process that holds durable work. DBOS itself does not notice when one dies."""

    __tablename__ = "common_executors"

    id: str = Field(primary_key=True)
    alive_until: datetime
    taken_over: bool
    """Another process has found it dead. `alive_until` is then the deadline for handing its work on."""


class CrashCountRow(SQLModel, table=True):
    """How many times in a row a piece of work has been taken over from a process that died soon after
    starting it.
    """

    __tablename__ = "common_crash_counts"

    key: str = Field(primary_key=True)
    crashes: int
