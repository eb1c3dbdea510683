"""Reads and writes stored answers."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlmodel import Session

from corral.api.v1.checkpoint_pb2 import Answer, ExportedAnswer
from corral.api.v1.common_pb2 import Placement, Usage
from corral.checkpoint.keys import KeyedCall
from corral.checkpoint.tables import AnswerRow
from corral.common.database import storable
from corral.common.sql import add_if_missing, select_among, table_of

ANSWERS = table_of(AnswerRow)
_WITHOUT_REQUEST = sa.select(*(column for column in ANSWERS.c if column.name != "request_json"))
_BY_KEY = _WITHOUT_REQUEST.where(ANSWERS.c.key == sa.bindparam("key"))


def to_row(call: KeyedCall, answer: Answer | ExportedAnswer) -> dict[str, Any]:
    now = datetime.now(UTC)
    return {
        "key": call.key,
        "team": call.team,
        "salt": storable(call.salt),
        "attempt": call.attempt,
        "model": storable(call.model),
        "digest": storable(call.digest),
        "request_json": call.body if call.keeps_request else None,
        "message_json": answer.message_json,
        "done_reason": storable(answer.done_reason),
        "failure": storable(answer.failure),
        "host": storable(answer.placement.host),
        "host_reason": storable(answer.placement.reason),
        "prompt_tokens": answer.usage.prompt_tokens,
        "output_tokens": answer.usage.output_tokens,
        "host_seconds": answer.usage.host_seconds,
        "created_at": now,
        "used_at": now,
    }


def host_seconds_of(session: Session, keys: Sequence[str]) -> float:
    """What these answers first took. A key counts as often as it is given."""
    query = sa.select(ANSWERS.c.key, ANSWERS.c.host_seconds)
    seconds: dict[str, float] = dict(select_among(session, query, ANSWERS.c.key, set(keys)))
    return sum(seconds.get(key, 0) for key in keys)


def provenance(row: Mapping[Any, Any]) -> dict[str, Any]:
    """The fields that every message about an answer has."""
    return {
        "model": row["model"],
        "digest": row["digest"],
        "placement": Placement(host=row["host"], reason=row["host_reason"]),
        "usage": Usage(
            prompt_tokens=row["prompt_tokens"],
            output_tokens=row["output_tokens"],
            host_seconds=row["host_seconds"],
        ),
    }


def _to_answer(row: Mapping[Any, Any], *, reused: bool) -> Answer:
    fields = {name: row[name] for name in ("key", "message_json", "done_reason", "failure")}
    return Answer(**fields, **provenance(row), reused=reused)


def find_answer(session: Session, key: str) -> Answer | None:
    row = session.connection().execute(_BY_KEY, {"key": key}).mappings().first()
    return None if row is None else _to_answer(row, reused=True)


def find_rows(session: Session, keys: Iterable[str]) -> dict[str, Any]:
    return {row.key: row for row in select_among(session, _WITHOUT_REQUEST, ANSWERS.c.key, keys)}


def keep_first(session: Session, row: dict[str, Any]) -> Answer:
    """Stores the row unless another replica was faster, and returns the answer that stands."""
    inserted = add_if_missing(session, ANSWERS, row)
    answer = (None if inserted else find_answer(session, row["key"])) or _to_answer(row, reused=False)
    answer.reused = False
    return answer


def forget_salts(session: Session, team: str, salts: Sequence[str]) -> None:
    salted = ANSWERS.c.salt.in_([salt for salt in salts if salt])
    of_team = ANSWERS.c.team + "" == team  # no index fits this, so SQLite takes the salt's and not the team's
    session.connection().execute(ANSWERS.delete().where(of_team, salted))
