"""Reads and writes stored answers."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlmodel import Session, SQLModel

from corral.api.v1.checkpoint_pb2 import Answer
from corral.api.v1.common_pb2 import Placement, Usage
from corral.checkpoint.tables import AnswerRow
from corral.common.database import insert

ANSWERS = SQLModel.metadata.tables[AnswerRow.__tablename__]
_WITHOUT_REQUEST = sa.select(*(column for column in ANSWERS.c if column.name != "request_json"))
_BY_KEY = _WITHOUT_REQUEST.where(ANSWERS.c.key == sa.bindparam("key"))


def to_answer(row: Mapping[Any, Any], *, reused: bool) -> Answer:
    return Answer(
        key=row["key"],
        message_json=row["message_json"],
        done_reason=row["done_reason"],
        failure=row["failure"],
        model=row["model"],
        digest=row["digest"],
        placement=Placement(host=row["host"], reason=row["host_reason"]),
        usage=Usage(
            prompt_tokens=row["prompt_tokens"],
            output_tokens=row["output_tokens"],
            host_seconds=row["host_seconds"],
        ),
        reused=reused,
    )


def find_answer(session: Session, key: str) -> Answer | None:
    row = session.connection().execute(_BY_KEY, {"key": key}).mappings().first()
    return None if row is None else to_answer(row, reused=True)


def keep_first(session: Session, row: dict[str, Any]) -> Answer:
    """Stores the row unless another replica was faster, and returns the answer that stands."""
    statement = insert(session, ANSWERS).on_conflict_do_nothing().returning(ANSWERS.c.key)
    inserted = session.connection().execute(statement, row).first()
    answer = (None if inserted else find_answer(session, row["key"])) or to_answer(row, reused=False)
    answer.reused = False
    return answer


def forget_salts(session: Session, team: str, salts: Sequence[str]) -> None:
    salted = ANSWERS.c.salt.in_([salt for salt in salts if salt])
    session.connection().execute(ANSWERS.delete().where(ANSWERS.c.team == team, salted))
