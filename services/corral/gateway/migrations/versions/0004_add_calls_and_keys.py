"""add calls and keys"""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlmodel.sql.sqltypes import AutoString, UTCDateTime

revision = "0004"
down_revision = "0003"

_FILTERS = "request_id run_id user batch agent key_id host alias model outcome"


def _columns(kind: type[sa.types.TypeEngine[Any]], names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind(), nullable=False) for name in names.split()]


def upgrade() -> None:
    op.create_table(
        "gateway_calls",
        *_columns(AutoString, "team"),
        *_columns(sa.BigInteger, "number prompt_tokens cached_tokens output_tokens repeats"),
        *_columns(AutoString, f"{_FILTERS} route host_reason failed_attempts_json reason error"),
        *_columns(sa.Float, "wait_seconds first_token_seconds seconds host_seconds load_seconds"),
        *_columns(sa.Integer, "status"),
        sa.PrimaryKeyConstraint("team", "number"),
    )
    for name in _FILTERS.split():
        filled = sa.text(f"\"{name}\" <> ''")
        op.create_index(
            f"ix_gateway_calls_{name}",
            "gateway_calls",
            ["team", name, "number"],
            sqlite_where=filled,
            postgresql_where=filled,
        )
    op.create_table(
        "gateway_prompts",
        *_columns(AutoString, "team"),
        *_columns(sa.BigInteger, "number"),
        *_columns(AutoString, "prompt answer"),
        sa.PrimaryKeyConstraint("team", "number"),
    )
    op.create_table(
        "gateway_erasures",
        *_columns(AutoString, "sha256"),
        sa.Column("number", sa.BigInteger(), nullable=False, index=True),
        sa.PrimaryKeyConstraint("sha256"),
    )
    op.create_table(
        "gateway_keys",
        *_columns(AutoString, "sha256 team name"),
        *(sa.Column(name, UTCDateTime()) for name in ("created_at", "expires", "last_used_at", "revoked_at")),
        sa.PrimaryKeyConstraint("sha256"),
    )
    op.create_table(
        "gateway_usage_splits",
        *_columns(AutoString, "team user"),
        sa.Column("day", sa.Date(), nullable=False, index=True),
        *_columns(AutoString, "key agent"),
        *_columns(sa.BigInteger, "calls prompt_tokens output_tokens"),
        *_columns(sa.Float, "host_seconds"),
        sa.PrimaryKeyConstraint("team", "user", "day", "key", "agent"),
    )
    op.execute(  # so that the splits add up to the totals
        "INSERT INTO gateway_usage_splits SELECT team, '', day, '', '', sum(calls), sum(prompt_tokens),"
        " sum(output_tokens), sum(host_seconds) FROM gateway_usage GROUP BY team, day"
    )
