"""add responses"""

import sqlalchemy as sa
from alembic import op
from sqlmodel.sql.sqltypes import AutoString, UTCDateTime

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "agent_responses",
        sa.Column("team", AutoString(), primary_key=True),
        sa.Column("id", AutoString(), primary_key=True),
        sa.Column("previous_id", AutoString(), nullable=False),
        sa.Column("end_user", AutoString(), nullable=False),
        sa.Column("expires_at", UTCDateTime(), nullable=False, index=True),
        sa.Column("items_json", AutoString(), nullable=False),
        sa.Column("response_json", AutoString(), nullable=False),
    )
    op.create_index("agent_responses_by_previous", "agent_responses", ["team", "previous_id"])
    op.create_index("agent_responses_by_user", "agent_responses", ["team", "end_user"])
