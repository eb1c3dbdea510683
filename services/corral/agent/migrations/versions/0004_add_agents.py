"""add agents, attachments and deliveries"""

import unicodedata

import orjson
import sqlalchemy as sa
from alembic import op
from sqlmodel.sql.sqltypes import AutoString, UTCDateTime

revision = "0004"
down_revision = "0003"

_RUNS_AT_ONCE = 200


def _text(name: str, **options: object) -> sa.Column[str]:
    return sa.Column(name, AutoString(), nullable=False, **options)  # type: ignore[arg-type]


def upgrade() -> None:
    op.create_table(
        "agent_agents",
        _text("team", primary_key=True),
        _text("name", primary_key=True),
        sa.Column("version", sa.Integer(), nullable=False),
    )
    op.create_table(
        "agent_agent_versions",
        _text("team", primary_key=True),
        _text("name", primary_key=True),
        sa.Column("version", sa.Integer(), primary_key=True),
        _text("settings_json"),
        sa.Column("created_at", UTCDateTime(), nullable=False),
    )
    op.create_table(
        "agent_attachments",
        _text("run_id", primary_key=True),
        _text("attachments_json"),
        _text("passages_json"),
        sa.ForeignKeyConstraint(["run_id"], ["agent_runs.id"], ondelete="CASCADE"),
    )
    for name in ("agent", "model", "skill", "user"):
        op.add_column("agent_sessions", _text(name, server_default=""))
    for name in ("agent", "user", "parent", "conversation", "labels", "words"):
        op.add_column("agent_runs", _text(name, server_default=""))
    for name in ("agent", "user", "parent"):
        op.create_index(f"agent_runs_by_{name}", "agent_runs", ["team", name, "id"])
    op.create_index("agent_runs_by_conversation", "agent_runs", ["team", "conversation", "status"])
    _fill_in_words()
    _move_deliveries()


def _fill_in_words() -> None:
    runs = sa.table("agent_runs", sa.column("id"), sa.column("task_json"), sa.column("words"))
    page, last = sa.select(runs.c.id, runs.c.task_json).order_by(runs.c.id).limit(_RUNS_AT_ONCE), ""
    change = runs.update().where(runs.c.id == sa.bindparam("run_id")).values(words=sa.bindparam("its_words"))
    while rows := op.get_bind().execute(page.where(runs.c.id > last)).all():
        op.get_bind().execute(
            change, [{"run_id": row.id, "its_words": _words(row.task_json)} for row in rows]
        )
        last = rows[-1].id


def _words(task_json: str) -> str:
    text = orjson.loads(task_json)["input"].replace("\0", "\N{REPLACEMENT CHARACTER}").casefold()
    return " ".join(dict.fromkeys(unicodedata.normalize("NFC", text).split()))


def _move_deliveries() -> None:
    op.create_table(
        "agent_deliveries",
        _text("run_id", primary_key=True),
        _text("team"),
        _text("webhook"),
        _text("tick_id"),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("deliver_at", UTCDateTime(), nullable=False, index=True),
    )
    op.execute(
        "INSERT INTO agent_deliveries (run_id, team, webhook, tick_id, attempts, deliver_at) "
        "SELECT run_id, team, webhook, id, attempts, deliver_at FROM agent_ticks WHERE deliver_at IS NOT NULL"
    )
    op.drop_index("ix_agent_ticks_deliver_at", "agent_ticks")
    with op.batch_alter_table("agent_ticks") as ticks:
        for name in ("webhook", "attempts", "deliver_at"):
            ticks.drop_column(name)
