"""add host versions"""

import sqlalchemy as sa
import sqlmodel
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column(
        "gateway_hosts",
        sa.Column("version", sqlmodel.sql.sqltypes.AutoString(), nullable=False, server_default=""),
    )
