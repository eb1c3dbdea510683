"""add session queues"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column(
        "agent_runs", sa.Column("binds_session", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.create_index("agent_runs_unfinished", "agent_runs", ["team", "session", "ended_at", "turn"])
    op.create_index("agent_runs_binding", "agent_runs", ["team", "session", "binds_session"])
    steps = sa.table("agent_steps", sa.column("run_id"), sa.column("record_json", sa.String()))
    runs = sa.table("agent_runs", sa.column("id"), sa.column("binds_session"))
    marks = (steps.c.record_json.contains(f'"{name}":true') for name in ("for_session", "outcome_unknown"))
    binding = sa.select(steps.c.run_id).where(sa.or_(*marks))
    op.execute(runs.update().where(runs.c.id.in_(binding)).values(binds_session=sa.true()))
