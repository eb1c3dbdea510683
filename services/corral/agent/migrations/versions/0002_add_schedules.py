"""add schedules"""

import sqlalchemy as sa
import sqlmodel
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "agent_schedules",
        sa.Column("team", sqlmodel.sql.sqltypes.AutoString(), nullable=False),
        sa.Column("name", sqlmodel.sql.sqltypes.AutoString(), nullable=False),
        sa.Column("settings_json", sqlmodel.sql.sqltypes.AutoString(), nullable=False),
        sa.Column("in_config", sa.Boolean(), nullable=False),
        sa.Column("next_at", sqlmodel.sql.sqltypes.UTCDateTime(), nullable=True),
        sa.PrimaryKeyConstraint("team", "name"),
    )
    with op.batch_alter_table("agent_schedules", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_agent_schedules_next_at"), ["next_at"], unique=False)

    op.create_table(
        "agent_ticks",
        sa.Column("id", sqlmodel.sql.sqltypes.AutoString(), nullable=False),
        sa.Column("team", sqlmodel.sql.sqltypes.AutoString(), nullable=False),
        sa.Column("schedule", sqlmodel.sql.sqltypes.AutoString(), nullable=False),
        sa.Column("at", sqlmodel.sql.sqltypes.UTCDateTime(), nullable=False),
        sa.Column("outcome", sqlmodel.sql.sqltypes.AutoString(), nullable=False),
        sa.Column("detail", sqlmodel.sql.sqltypes.AutoString(), nullable=False),
        sa.Column("run_id", sqlmodel.sql.sqltypes.AutoString(), nullable=False),
        sa.Column("webhook", sqlmodel.sql.sqltypes.AutoString(), nullable=False),
        sa.Column("delivery", sqlmodel.sql.sqltypes.AutoString(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("deliver_at", sqlmodel.sql.sqltypes.UTCDateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    with op.batch_alter_table("agent_ticks", schema=None) as batch_op:
        batch_op.create_index("agent_ticks_by_schedule", ["team", "schedule", "id"], unique=False)
        batch_op.create_index(batch_op.f("ix_agent_ticks_at"), ["at"], unique=False)
        batch_op.create_index(batch_op.f("ix_agent_ticks_deliver_at"), ["deliver_at"], unique=False)

    with op.batch_alter_table("agent_runs", schema=None) as batch_op:
        batch_op.create_index("agent_runs_by_schedule", ["team", "schedule", "ended_at"], unique=False)
