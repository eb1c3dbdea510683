"""Which replica holds the scheduler: the one with a PostgreSQL advisory lock.

A lock ends with its session, and the session's name is its replica's address, so nothing here can be stale.
"""

import asyncio
from typing import NamedTuple

import psycopg
import structlog

_LOCKS, _LEADER, _MEMBER = 0x636F7272, 1, 2
_ANSWER_SECONDS = 5
# A replica that is paused, or whose machine has vanished, closes no connection.
_JOIN = f"SET idle_session_timeout = '10s'; SELECT pg_advisory_lock_shared({_LOCKS}, {_MEMBER})"
_CLAIM = f"SELECT pg_try_advisory_lock({_LOCKS}, {_LEADER})"
_RESIGN = f"SELECT pg_advisory_unlock({_LOCKS}, {_LEADER})"
_HOLDERS = f"""
    SELECT objid = {_LEADER}, application_name, pid = pg_backend_pid()
    FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND classid = {_LOCKS} AND objsubid = 2
      AND datname = current_database()
"""

log = structlog.get_logger()


class ElectionResult(NamedTuple):
    leader: str
    """Its address; empty while there is none."""
    is_ours: bool
    replicas: int


class Election:
    """Each method gives the result after it, or None while the database is away."""

    def __init__(self, database_url: str, own_address: str) -> None:
        self._database_url, self._own_address = database_url, own_address
        self._session: psycopg.AsyncConnection | None = None

    async def look(self) -> ElectionResult | None:
        return await self._after(None)

    async def claim(self) -> ElectionResult | None:
        return await self._after(_CLAIM)

    async def resign(self) -> ElectionResult | None:
        return await self._after(_RESIGN)

    async def _after(self, statement: str | None) -> ElectionResult | None:
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                session = self._session or await self._join()
                if statement:
                    await session.execute(statement.encode())
                holders = await (await session.execute(_HOLDERS.encode())).fetchall()
        except (psycopg.Error, TimeoutError) as error:
            if self._session:
                log.warning("election interrupted", cause=str(error).partition("\n")[0] or "no answer")
            await self.aclose()
            return None
        leader, is_ours = next(((name, ours) for leads, name, ours in holders if leads), ("", False))
        return ElectionResult(leader, is_ours, sum(not leads for leads, *_ in holders))

    async def _join(self) -> psycopg.AsyncConnection:
        self._session = await psycopg.AsyncConnection.connect(
            self._database_url, autocommit=True, application_name=self._own_address
        )
        await self._session.execute(_JOIN.encode())
        return self._session

    async def aclose(self) -> None:
        if session := self._session:
            self._session = None
            await session.close()
