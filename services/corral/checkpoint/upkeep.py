"""Counts, exports and imports a team's stored answers."""

from collections.abc import Sequence
from datetime import UTC
from typing import Any

import sqlalchemy as sa
from sqlmodel import Session

from corral.api.v1 import checkpoint_pb2 as pb
from corral.api.v1.common_pb2 import Usage
from corral.checkpoint import keys
from corral.checkpoint.answers import ANSWERS, provenance, to_row
from corral.checkpoint.savings import SAVINGS
from corral.common.database import storable
from corral.common.errors import invalid
from corral.common.jsontext import parse_object
from corral.common.names import canonical_model
from corral.common.sql import add_missing, select_among

_PAGE_ANSWERS = 500
_PAGE_CHARS = 1 << 20
_MAX_COUNT = 2**31


def _total(value: Any) -> Any:
    return sa.func.coalesce(sa.func.sum(value), 0)


def store_stats(session: Session, team: str) -> pb.GetStoreStatsResponse:
    answer = ANSWERS.c
    length = sa.func.length(answer.message_json) + sa.func.coalesce(sa.func.length(answer.request_json), 0)
    sums = (sa.case((answer.salt != "", 1), else_=0), length, answer.prompt_tokens, answer.output_tokens)
    by_model = (
        sa.select(answer.model, _total(answer.host_seconds), sa.func.count(), *map(_total, sums))
        .where(answer.team == team)
        .group_by(answer.model)
        .order_by(answer.model)
    )
    saved = sa.select(_total(SAVINGS.c.calls), _total(SAVINGS.c.host_seconds)).where(SAVINGS.c.team == team)
    calls_saved, seconds_saved = session.connection().execute(saved).one()
    stats = pb.GetStoreStatsResponse(calls_saved=calls_saved, host_seconds_saved=seconds_saved)
    for model, seconds, count, salted, characters, prompt, output in session.connection().execute(by_model):
        usage = Usage(prompt_tokens=prompt, output_tokens=output, host_seconds=seconds)
        stats.models.add(model=model, answers=count, salted=salted, characters=characters, usage=usage)
    return stats


def belongs_to(team: str, model: str) -> list[Any]:
    name = storable(canonical_model(model))
    of_model = sa.func.lower(ANSWERS.c.model).in_(
        [name, name.removesuffix(":latest")]
    )  # only Ollama has tags
    return [ANSWERS.c.team == team, *([of_model] if model else [])]


def export_page(session: Session, team: str, request: pb.ExportAnswersRequest) -> pb.ExportAnswersResponse:
    query = sa.select(ANSWERS).where(
        *belongs_to(team, request.model),
        ANSWERS.c.key > storable(request.after),
        ANSWERS.c.request_json.is_not(None),
    )
    page, size = pb.ExportAnswersResponse(), 0
    for row in (
        session.connection().execute(query.order_by(ANSWERS.c.key).limit(_PAGE_ANSWERS)).mappings().all()
    ):
        same = ("salt", "attempt", "message_json", "done_reason", "failure", "created_at")
        fields = {name: row[name] for name in same} | provenance(row)
        page.answers.add(key_format=keys.KEY_FORMAT, request=row["request_json"], **fields)
        size += len(row["request_json"]) + len(row["message_json"])
        if size > _PAGE_CHARS or len(page.answers) == _PAGE_ANSWERS:
            page.next = row["key"]
            break
    return page


def import_rows(team: str, answers: Sequence[pb.ExportedAnswer]) -> list[dict[str, Any]]:
    """Each key is worked out afresh, so an answer can only ever serve its own request, for this team."""
    rows = []
    for answer in answers:
        _check_import(answer)
        call = keys.KeyedCall(team, answer.salt, answer.attempt, answer.digest, answer.request, answer.model)
        made = {"created_at": answer.created_at.ToDatetime(UTC)} if answer.HasField("created_at") else {}
        rows.append(to_row(call, answer) | made)
    return rows


def _check_import(answer: pb.ExportedAnswer) -> None:
    if answer.key_format != keys.KEY_FORMAT:
        raise invalid(
            f"An answer's key format is not {keys.KEY_FORMAT}; export it with this version of corral."
        )
    parse_object(answer.request, "An answer's request")
    if not isinstance(parse_object(answer.message_json, "An answer's message").get("content"), str):
        raise invalid("An answer's message has no text as its `content`; export it again.")
    usage = answer.usage
    counts = (answer.attempt, usage.prompt_tokens, usage.output_tokens, usage.host_seconds)
    if not all(0 <= count < _MAX_COUNT for count in counts) or not 0 <= answer.created_at.seconds < 2**37:
        raise invalid("An answer has an impossible attempt, usage or time; export it again.")


def add_answers(session: Session, rows: Sequence[dict[str, Any]]) -> int:
    new = {row["key"]: row for row in reversed(rows)}
    for present in select_among(session, sa.select(ANSWERS.c.key), ANSWERS.c.key, list(new)):
        del new[present.key]
    add_missing(session, ANSWERS, list(new.values()))
    return len(new)
