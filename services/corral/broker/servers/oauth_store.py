"""The SDK's OAuth store, in the database. So replicas share a login, and only one of them refreshes it."""

import json
from datetime import UTC, datetime, timedelta

from mcp.client.oauth import StoreKey
from sqlmodel import Session, col, delete, update

from corral.api.errors import CorralError
from corral.broker.tables import OAuthRow
from corral.common.database import Database
from corral.common.secrets import hide_issued, secrets_in
from corral.common.sql import add_if_missing, table_of


class DatabaseStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._last_read: dict[StoreKey, str | None] = {}

    async def get(self, key: StoreKey, /) -> str | None:
        """Every request asks, so an outage of the database must not take the server down.

        A stale value does no harm: a refresh begins with a write, which then fails.
        """
        try:
            value = await self._database.read(_get, str(key), datetime.now(UTC))
        except CorralError:
            if key not in self._last_read:
                raise
            return self._last_read[key]
        if key.context:
            self._last_read[key] = value
        _hide_tokens_in(key, value)
        return value

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        _hide_tokens_in(key, value)
        return await self._database.write(_compare_and_set, str(key), expected, value, ttl, datetime.now(UTC))


def _hide_tokens_in(key: StoreKey, value: str | None) -> None:
    if value and key.context:
        hide_issued(str(key), secrets_in(json.loads(value)))


def _get(session: Session, key: str, now: datetime) -> str | None:
    row = session.get(OAuthRow, key)
    return row.value if row and (row.expires_at is None or row.expires_at > now) else None


def _compare_and_set(
    session: Session, key: str, expected: str | None, value: str | None, ttl: int | None, now: datetime
) -> bool:
    session.exec(delete(OAuthRow).where(col(OAuthRow.expires_at) <= now))
    new = {"value": value, "expires_at": None if ttl is None else now + timedelta(seconds=ttl)}
    if expected is None:
        return add_if_missing(session, table_of(OAuthRow), {"key": key, **new})
    change = delete(OAuthRow) if value is None else update(OAuthRow).values(new)
    return bool(
        session.exec(change.where(col(OAuthRow.key) == key, col(OAuthRow.value) == expected)).rowcount
    )
