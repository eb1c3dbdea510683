"""The agent's tables."""

from datetime import datetime

from sqlmodel import Field, Index, SQLModel


class SessionRow(SQLModel, table=True):
    __tablename__ = "agent_sessions"

    team: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    turns: int
    first_turn_in_prompt: int
    """Earlier runs have left the prompt, so a new run need not read them."""
    created_at: datetime
    updated_at: datetime


class RunRow(SQLModel, table=True):
    __tablename__ = "agent_runs"
    __table_args__ = (
        Index("agent_runs_by_team", "team", "id"),
        Index("agent_runs_by_session", "team", "session", "turn"),
        Index("agent_runs_unfinished", "team", "session", "ended_at", "turn"),
        Index("agent_runs_binding", "team", "session", "binds_session"),
        Index("agent_runs_by_schedule", "team", "schedule", "ended_at"),
        Index("agent_runs_by_key", "team", "idempotency_key", unique=True),
    )

    id: str = Field(primary_key=True)
    """Sorts by age."""
    team: str
    session: str
    turn: int
    """Its place in its session."""
    binds_session: bool = False
    """It has an approval for its session, or a write of unknown outcome, which later runs must know of."""
    schedule: str
    idempotency_key: str | None
    background: bool
    task_json: str
    status: str
    tally_json: str
    """What a list of runs shows, so that a list reads no steps."""
    step_count: int
    owner: str | None
    """The process that drives it. One that was only paused finds another's name here, and stores nothing."""
    wake_at: datetime | None = Field(default=None, index=True)
    """When the request that it waits on expires."""
    created_at: datetime
    ended_at: datetime | None = Field(default=None, index=True)


class StepRow(SQLModel, table=True):
    __tablename__ = "agent_steps"

    run_id: str = Field(primary_key=True, foreign_key="agent_runs.id", ondelete="CASCADE")
    position: int = Field(primary_key=True)
    kind: str
    record_json: str


class ScheduleRow(SQLModel, table=True):
    __tablename__ = "agent_schedules"

    team: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    settings_json: str
    in_config: bool
    next_at: datetime | None = Field(default=None, index=True)
    """None while it is paused. Whoever moves this on has the tick."""


class TickRow(SQLModel, table=True):
    __tablename__ = "agent_ticks"
    __table_args__ = (Index("agent_ticks_by_schedule", "team", "schedule", "id"),)

    id: str = Field(primary_key=True)
    """Sorts by age."""
    team: str
    schedule: str
    at: datetime = Field(index=True)
    outcome: str
    detail: str = ""
    run_id: str = ""
    webhook: str = ""
    delivery: str = ""
    attempts: int = 0
    deliver_at: datetime | None = Field(default=None, index=True)
    """Set while the delivery is pending."""
