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
    )

    id: str = Field(primary_key=True)
    """Sorts by age."""
    team: str
    session: str
    turn: int
    """Its place in its session."""
    background: bool
    task_json: str
    status: str
    tally_json: str
    """What a list of runs shows, so that a list reads no steps."""
    created_at: datetime


class StepRow(SQLModel, table=True):
    """The key is the fence: of two processes that work on one run, one loses the insert and stops."""

    __tablename__ = "agent_steps"

    run_id: str = Field(primary_key=True, foreign_key="agent_runs.id", ondelete="CASCADE")
    position: int = Field(primary_key=True)
    kind: str
    record_json: str
