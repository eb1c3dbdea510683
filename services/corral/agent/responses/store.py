"""Reads and writes stored responses. Each holds only its own items, and the id of the response before it."""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa
from sqlmodel import Session

from corral.agent.tables import ResponseRow
from corral.api.errors import Code, CorralError
from corral.api.v1 import responses_pb2 as pb
from corral.common.database import storable
from corral.common.errors import too_large
from corral.common.sql import add_if_missing, select_among, table_of

_RESPONSES = table_of(ResponseRow)
_ROW = _RESPONSES.c
_AT_ONCE = 500


def add(session: Session, team: str, given: pb.PutResponseRequest, expires_at: datetime) -> None:
    names = {"id": given.id, "previous_id": given.previous_id, "end_user": given.user}
    row = {
        "team": team,
        "items_json": given.items_json,
        "response_json": given.response_json,
        "expires_at": expires_at,
    }
    add_if_missing(session, _RESPONSES, row | {key: storable(name) for key, name in names.items()})


def _live(team: str, response_id: str, now: datetime) -> sa.ColumnElement[bool]:
    return sa.and_(_ROW.team == team, _ROW.id == storable(response_id), _ROW.expires_at > now)


def find(session: Session, team: str, response_id: str, now: datetime) -> str | None:
    query = sa.select(_ROW.response_json).where(_live(team, response_id, now))
    found: str | None = session.connection().scalar(query)
    return found


def remove(session: Session, team: str, response_id: str) -> bool:
    deleting = _RESPONSES.delete().where(_ROW.team == team, _ROW.id == storable(response_id))
    return bool(session.connection().execute(deleting).rowcount)


def forget_user(session: Session, team: str, user: str) -> None:
    session.connection().execute(
        _RESPONSES.delete().where(_ROW.team == team, _ROW.end_user == storable(user))
    )


def load_items(
    session: Session, team: str, wanted: pb.LoadResponseItemsRequest, now: datetime, most_bytes: int
) -> pb.LoadResponseItemsResponse:
    chain = _conversation(session, team, wanted.previous_id, now) if wanted.previous_id else []
    of_team = sa.select(_ROW.id).where(_ROW.team == team)
    unexpired = select_among(
        session, of_team.where(_ROW.expires_at > now), _ROW.id, map(storable, wanted.referenced_ids)
    )
    referenced = [row.id for row in unexpired]
    items = _items_of(session, team, {*chain, *referenced}, most_bytes)
    if any(each not in items for each in chain):  # deleted meanwhile
        raise _no_previous(wanted.previous_id)
    return pb.LoadResponseItemsResponse(
        conversation_json=[items[each] for each in chain],
        referenced_json=[items[each] for each in referenced if each in items],
    )


def _conversation(session: Session, team: str, last_id: str, now: datetime) -> list[str]:
    """The ids of the chain that ends in `last_id`, oldest first. Only the last must be unexpired."""
    found = sa.select(_ROW.id, _ROW.previous_id).where(_live(team, last_id, now)).cte(recursive=True)
    earlier = sa.select(_ROW.id, _ROW.previous_id).where(_ROW.team == team, _ROW.id == found.c.previous_id)
    previous_of = {
        row.id: row.previous_id for row in session.connection().execute(sa.select(found.union(earlier)))
    }
    chain, at = [], last_id
    while at:
        if at not in previous_of:
            raise _no_previous(at)
        chain.append(at)
        at = previous_of.pop(at)
    return chain[::-1]


def _items_of(session: Session, team: str, ids: Collection[str], most_bytes: int) -> dict[str, str]:
    sizes = sa.select(sa.func.length(_ROW.items_json)).where(_ROW.team == team)
    if sum(size for (size,) in select_among(session, sizes, _ROW.id, ids)) > most_bytes:
        raise too_large(f"The earlier responses hold over {most_bytes} bytes; start a new conversation.")
    rows = select_among(session, sa.select(_ROW.id, _ROW.items_json).where(_ROW.team == team), _ROW.id, ids)
    return {row.id: row.items_json for row in rows}


def _no_previous(response_id: str) -> CorralError:
    cause = f"The previous response '{response_id[:80]}' was not stored, has expired or was deleted"
    details = {"reason": "previous_response_not_found"}
    return CorralError(Code.NOT_FOUND, f"{cause}; send the whole conversation as `input`.", details)


def remove_expired(session: Session, now: datetime) -> int:
    """Deletes a batch of expired responses that no other follows. Repeat until it returns 0."""
    old, later = _RESPONSES.alias(), _RESPONSES.alias()
    is_followed = sa.exists().where(later.c.team == old.c.team, later.c.previous_id == old.c.id)
    chain_ends = sa.select(old.c.team, old.c.id).where(old.c.expires_at <= now, ~is_followed).limit(_AT_ONCE)
    deleting = _RESPONSES.delete().where(sa.tuple_(_ROW.team, _ROW.id).in_(chain_ends))
    return session.connection().execute(deleting).rowcount
