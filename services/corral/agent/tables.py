"""The agent's tables."""

from datetime import datetime

from sqlmodel import Field, Index, SQLModel


class SessionRow(SQLModel, table=True):
    __tablename__ = "agent_sessions"
    __table_args__ = (Index("agent_sessions_by_user", "team", "user", "name"),)

    team: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    turns: int
    """How many runs it has had."""
    first_turn_in_prompt: int
    """The `turn` of the oldest run that is still in the prompt. A new run need not read those before it."""
    agent: str = ""
    """`agent`, `model`, `skill` and `user` are what the session gives to a run that names none."""
    model: str = ""
    skill: str = ""
    user: str = ""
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
        Index("agent_runs_by_schedule_and_id", "team", "schedule", "id"),
        *(Index(f"agent_runs_by_{by}", "team", by, "id") for by in ("agent", "user", "parent", "status")),
        Index("agent_runs_by_conversation", "team", "conversation", "status"),
        Index("agent_runs_by_key", "team", "idempotency_key", unique=True),
    )

    id: str = Field(primary_key=True)
    """Sorts by age."""
    team: str
    session: str
    turn: int
    """Its place in its session, from 0: `Run.ordinal`."""
    binds_session: bool = False
    """It has files, an approval for its session or a write of unknown outcome: later runs must read it."""
    schedule: str
    agent: str = ""
    user: str = ""
    parent: str = ""
    conversation: str = ""
    labels: str = ""
    """Its metadata, as `search_terms.labels_of` writes it."""
    words: str = ""
    """Its input, as `search_terms.words_of` writes it."""
    idempotency_key: str | None
    background: bool
    task_json: str
    status: str
    tally_json: str
    """What a list of runs shows, so that a list reads no steps."""
    step_count: int
    owner: str | None
    """The process that drives the run. A process that stalled and lost the run sees that here, and stops."""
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


class AttachmentRow(SQLModel, table=True):
    """A run's images, files and history. Unless it is in a session, they are deleted when it ends."""

    __tablename__ = "agent_attachments"

    run_id: str = Field(primary_key=True, foreign_key="agent_runs.id", ondelete="CASCADE")
    attachments_json: str
    passages_json: str


class DeliveryRow(SQLModel, table=True):
    """A run that is still to be sent to its webhook."""

    __tablename__ = "agent_deliveries"

    run_id: str = Field(primary_key=True)
    team: str
    webhook: str
    tick_id: str = ""
    attempts: int = 0
    deliver_at: datetime = Field(index=True)


class AgentRow(SQLModel, table=True):
    __tablename__ = "agent_agents"

    team: str = Field(primary_key=True)
    """Empty for an agent in the config."""
    name: str = Field(primary_key=True)
    version: int
    """The newest. If there is no such version, the agent has been deleted."""


class AgentVersionRow(SQLModel, table=True):
    __tablename__ = "agent_agent_versions"

    team: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    version: int = Field(primary_key=True)
    settings_json: str
    teams_json: str = "null"
    """For an agent in the config: the `teams` that it was last shared with while this version was the newest.
    """
    created_at: datetime


class ScheduleRow(SQLModel, table=True):
    __tablename__ = "agent_schedules"

    team: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    settings_json: str
    in_config: bool
    next_at: datetime | None = Field(default=None, index=True)
    """When the next tick is due; None while paused.

    The replica that advances it is the one that runs the tick.
    """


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
    delivery: str = ""


class ResponseRow(SQLModel, table=True):
    """One answer of /v1/responses."""

    __tablename__ = "agent_responses"
    __table_args__ = (
        Index("agent_responses_by_previous", "team", "previous_id"),
        Index("agent_responses_by_user", "team", "end_user"),
    )

    team: str = Field(primary_key=True)
    id: str = Field(primary_key=True)
    previous_id: str
    end_user: str
    expires_at: datetime = Field(index=True)
    items_json: str
    """What it adds to the conversation: its input, then its output."""
    response_json: str
