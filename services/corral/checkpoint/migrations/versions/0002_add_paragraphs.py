"""add paragraphs"""

import sqlalchemy as sa
import sqlmodel
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    with op.batch_alter_table("checkpoint_batches", schema=None) as batch_op:
        batch_op.add_column(sa.Column("format", sa.Integer(), server_default="1", nullable=False))
        batch_op.add_column(
            sa.Column(
                "old_targets_json", sqlmodel.sql.sqltypes.AutoString(), server_default="{}", nullable=False
            )
        )

    with op.batch_alter_table("checkpoint_choices", schema=None) as batch_op:
        batch_op.add_column(
            sa.Column("substitute", sqlmodel.sql.sqltypes.AutoString(), server_default="", nullable=False)
        )
        batch_op.add_column(sa.Column("split", sa.Boolean(), server_default=sa.false(), nullable=False))

    with op.batch_alter_table("checkpoint_corrections", schema=None) as batch_op:
        batch_op.add_column(
            sa.Column("file", sqlmodel.sql.sqltypes.AutoString(), server_default="", nullable=False)
        )
        batch_op.add_column(sa.Column("start", sa.Integer(), server_default="-1", nullable=False))
        batch_op.add_column(sa.Column("length", sa.Integer(), server_default="0", nullable=False))
        batch_op.add_column(sa.Column("kept", sa.Boolean(), server_default=sa.false(), nullable=False))
        batch_op.create_index("checkpoint_corrections_by_file", ["batch", "file"], unique=False)

    with op.batch_alter_table("checkpoint_statuses", schema=None) as batch_op:
        batch_op.add_column(
            sa.Column(
                "paragraphs_json", sqlmodel.sql.sqltypes.AutoString(), server_default="", nullable=False
            )
        )
        batch_op.add_column(sa.Column("split", sa.Boolean(), server_default=sa.false(), nullable=False))
