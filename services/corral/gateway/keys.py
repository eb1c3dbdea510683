"""The RPCs for keys, and their table. Every process asks for its changes each second."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlmodel import Session, col, func, or_, select

from corral.api.errors import CorralError
from corral.api.v1 import keys_pb2 as pb
from corral.common.attribution import LONGEST_LABEL, label
from corral.common.config.loading import LiveConfig
from corral.common.database import Database
from corral.common.errors import conflict, invalid, not_found
from corral.common.keys import configured_keys, key_id, new_key
from corral.common.messages import moment_in
from corral.common.sql import add_missing, table_of
from corral.common.trust import hash_key
from corral.gateway.tables import KeyRow

_KEYS = table_of(KeyRow)
_PATIENCE_SECONDS = 0.7


class KeyStore:
    def __init__(self, live_config: LiveConfig, database: Database) -> None:
        self._live_config, self._database = live_config, database
        self._used_at: dict[str, float] = {}
        self._latest = pb.SyncKeysResponse()
        self._reading: asyncio.Task[bool] | None = None

    async def create(self, team: str, name: str, expires: datetime | None) -> tuple[str, KeyRow]:
        teams, now = self._live_config.current.teams, datetime.now(UTC)
        if not teams:
            raise conflict("The config has no `teams`, so corral asks for no key; add them first.")
        if team not in teams:
            raise invalid(f"The config has no team '{label(team)}'; add it under `teams` first.")
        if not name.strip() or label(name) != name:
            raise invalid(f"A key needs a `name` of up to {LONGEST_LABEL} characters, on one line.")
        if expires and expires <= now:
            raise invalid(f"`expires` is in the past ({expires:%Y-%m-%d %H:%M} UTC); give a later time.")
        key = new_key()
        row = KeyRow(sha256=hash_key(key), team=team, name=name, created_at=now, expires=expires)
        await self._database.write(lambda session: session.add(row))
        return key, row

    async def all(self) -> list[KeyRow]:
        """By team, the config's first."""
        await asyncio.shield(self.flush())
        stored = await self._database.read(lambda session: session.exec(select(KeyRow)).all())
        rows, configured = {row.sha256: row for row in stored}, configured_keys(self._live_config.current)
        for digest, team in configured.items():
            rows.setdefault(digest, KeyRow(sha256=digest, team=team)).team = team
        present = [row for row in rows.values() if row.created_at or row.sha256 in configured]
        return sorted(
            present, key=lambda row: (row.team, row.created_at.timestamp() if row.created_at else 0)
        )

    async def revoke(self, wanted_id: str) -> KeyRow:
        if not (row := next((row for row in await self.all() if key_id(row.sha256) == wanted_id), None)):
            raise not_found(f"There is no key '{label(wanted_id)}'; `corral keys list` has their ids.")
        row.revoked_at = row.revoked_at or datetime.now(UTC)
        await self._database.write(_revoke, row)
        return row

    def note_use(self, digest: str, at: float) -> None:
        self._used_at[digest] = max(at, self._used_at.get(digest, 0))

    async def flush(self) -> None:
        used_at, self._used_at = self._used_at, {}
        try:
            if used_at:
                await self._database.write(_write_uses, used_at, configured_keys(self._live_config.current))
        except CorralError:  # they are written once the database is back
            self._used_at = used_at | self._used_at

    async def load(self) -> None:
        """Must succeed once before `changes_since` is called."""
        self._latest = await self._database.read(_read_if_changed, self._latest)

    async def changes_since(self, version: int) -> pb.SyncKeysResponse:
        """While the database is away, it gives what it last read, if that is newer than the caller's."""
        is_fresh = await self._read_afresh()
        has_news = self._latest.version != version if is_fresh else self._latest.version > version
        return self._latest if has_news else pb.SyncKeysResponse()

    async def _read_afresh(self) -> bool:
        """One read at a time, so that they do not pile up on a database that hangs."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                if earlier := self._reading:  # it may have missed a key that was made since it began
                    await asyncio.wait([earlier])
                if self._reading is None or self._reading is earlier:
                    self._reading = asyncio.create_task(self._read())
                return await asyncio.shield(self._reading)
        return False

    async def _read(self) -> bool:
        try:
            await self.load()
        except CorralError:
            return False
        return True


def _read_if_changed(session: Session, known: pb.SyncKeysResponse) -> pb.SyncKeysResponse:
    """No row is deleted, and no revocation undone, so every change raises this count."""
    version = session.exec(
        select(func.count(col(KeyRow.created_at)) + func.count(col(KeyRow.revoked_at)))
    ).one()
    if version == known.version:
        return known
    wanted = or_(col(KeyRow.created_at).is_not(None), col(KeyRow.revoked_at).is_not(None))
    keys = [
        pb.StoredKey(
            sha256=row.sha256,
            team=row.team,
            expires_at=row.expires.timestamp() if row.expires else None,
            revoked=row.revoked_at is not None,
        )
        for row in session.exec(select(KeyRow).where(wanted))
    ]
    return pb.SyncKeysResponse(changed=True, version=version, keys=keys)


def _revoke(session: Session, row: KeyRow) -> None:
    add_missing(session, _KEYS, [row.model_dump()])
    session.connection().execute(
        _KEYS.update().filter_by(sha256=row.sha256).values(revoked_at=row.revoked_at)
    )


def _write_uses(session: Session, used_at: dict[str, float], configured: dict[str, str]) -> None:
    for digest, seconds in sorted(used_at.items()):  # in one order, or replicas would deadlock
        if digest in configured:
            add_missing(session, _KEYS, [{"sha256": digest, "team": configured[digest], "name": ""}])
        at = datetime.fromtimestamp(seconds, UTC)
        is_later = _KEYS.c.last_used_at.is_(None) | (_KEYS.c.last_used_at < at)
        session.connection().execute(
            _KEYS.update().filter_by(sha256=digest).where(is_later).values(last_used_at=at)
        )


def _view(row: KeyRow) -> pb.Key:
    has_expired = row.expires is not None and row.expires <= datetime.now(UTC)
    return pb.Key(
        id=key_id(row.sha256),
        source="api" if row.created_at else "config",
        state="revoked" if row.revoked_at else "expired" if has_expired else "active",
        **row.model_dump(exclude={"sha256"}),
    )


@dataclass
class KeyRpcs:
    _keys: KeyStore

    async def CreateKey(self, request: pb.CreateKeyRequest) -> pb.CreateKeyResponse:
        key, row = await self._keys.create(request.team, request.name, moment_in(request, "expires"))
        return pb.CreateKeyResponse(details=_view(row), key=key)

    async def ListKeys(self, request: pb.ListKeysRequest) -> pb.ListKeysResponse:
        return pb.ListKeysResponse(
            keys=[_view(row) for row in await self._keys.all() if request.team in ("", row.team)]
        )

    async def RevokeKey(self, request: pb.RevokeKeyRequest) -> pb.RevokeKeyResponse:
        return pb.RevokeKeyResponse(key=_view(await self._keys.revoke(request.id)))

    async def SyncKeys(self, request: pb.SyncKeysRequest) -> pb.SyncKeysResponse:
        for digest, at in request.used_at.items():
            self._keys.note_use(digest, at)
        return await self._keys.changes_since(request.version)
