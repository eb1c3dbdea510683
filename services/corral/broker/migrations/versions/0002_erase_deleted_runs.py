"""erase deleted runs"""

import sqlalchemy as sa
import sqlmodel
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "broker_erased_runs",
        sa.Column("run_id", sqlmodel.sql.sqltypes.AutoString(), nullable=False),
        sa.Column("at", sqlmodel.sql.sqltypes.UTCDateTime(), nullable=False),
        sa.PrimaryKeyConstraint("run_id"),
    )
    with op.batch_alter_table("broker_erased_runs", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_broker_erased_runs_at"), ["at"], unique=False)

    with op.batch_alter_table("broker_result_parts", schema=None) as batch_op:
        batch_op.add_column(sa.Column("run_id", sqlmodel.sql.sqltypes.AutoString(), nullable=True))
        batch_op.create_index(batch_op.f("ix_broker_result_parts_run_id"), ["run_id"], unique=False)
