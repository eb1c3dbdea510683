"""add listing indexes, and the teams of a version"""

import sqlalchemy as sa
from alembic import op
from sqlmodel.sql.sqltypes import AutoString

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_index("agent_runs_by_status", "agent_runs", ["team", "status", "id"])
    op.create_index("agent_runs_by_schedule_and_id", "agent_runs", ["team", "schedule", "id"])
    op.create_index("agent_sessions_by_user", "agent_sessions", ["team", "user", "name"])
    op.add_column(
        "agent_agent_versions", sa.Column("teams_json", AutoString(), nullable=False, server_default="null")
    )
