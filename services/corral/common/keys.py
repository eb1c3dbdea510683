"""The keys that a process accepts: the config's, and those that it learns from the gateway."""

import asyncio
import math
import re
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from types import TracebackType
from typing import NamedTuple

import structlog

from corral.api.errors import Code, CorralError
from corral.api.v1 import keys_pb2 as pb
from corral.common.config import Config
from corral.common.config.loading import LiveConfig
from corral.common.errors import unavailable

_SYNC_SECONDS = 1
_LEAST_SYNC_GAP = 0.1  # however many unknown keys are tried
_PATIENCE_SECONDS = 2
_FIRST_SYNC_SECONDS = 4
_MADE_KEY = re.compile("corral-[0-9a-f]{48}")

log = structlog.get_logger()


def new_key() -> str:
    return f"corral-{secrets.token_hex(24)}"


def key_id(digest: str) -> str:
    return f"key_{digest[:12]}"


def configured_keys(config: Config) -> dict[str, str]:
    """Each hash with its team."""
    return {digest: name for name, team in config.teams.items() for digest in team.key_sha256}


class Key(NamedTuple):
    id: str
    team: str
    expires_at: float = math.inf
    revoked: bool = False

    def refusal(self, now: float) -> CorralError | None:
        if not self.revoked and now < self.expires_at:
            return None
        cause, reason = (
            ("has been revoked", "key_revoked") if self.revoked else ("has expired", "key_expired")
        )
        message = f"The key {self.id} {cause}; ask an admin for another."
        return CorralError(Code.UNAUTHENTICATED, message, {"reason": reason, "key": self.id})


class KeyRing:
    def __init__(self, live_config: LiveConfig) -> None:
        self._live_config = live_config
        self._stored: dict[str, Key] = {}
        self._by_id: dict[str, Key] = {}
        self._version = 0
        self._used_at: dict[str, float] = {}
        self.open_requests: set[WhileKeyIsValid] = set()
        self._is_failing = False
        self._has_synced, self._sync_wanted, self._next_sync = (asyncio.Event() for _ in range(3))
        self._merge(live_config.current)
        live_config.on_change(self._merge)

    def _merge(self, config: Config) -> None:
        configured = {digest: Key(key_id(digest), team) for digest, team in configured_keys(config).items()}
        revoked = {digest: key for digest, key in self._stored.items() if key.revoked}
        self._keys = self._stored | configured | revoked
        # A key that was taken from its team counts as revoked, so that its open requests end.
        former = [key._replace(revoked=True) for key in self._by_id.values() if key.team in config.teams]
        self._by_id = {key.id: key for key in (*former, *self._keys.values())}

    async def find(self, secret: str, digest: str) -> Key | None:
        """Raises for one that is revoked or has expired, and while that cannot be known."""
        if digest not in self._keys and not _MADE_KEY.fullmatch(secret):
            return None
        if not self._has_synced.is_set():  # even a key of the config may have been revoked
            await self._ask_for_sync(self._has_synced, _FIRST_SYNC_SECONDS)
            if not self._has_synced.is_set():
                raise unavailable("The key cannot be checked until the gateway answers; try again.")
        if digest not in self._keys:  # it may have been made since the last sync
            await self._ask_for_sync(self._next_sync, _PATIENCE_SECONDS)
        if key := self._keys.get(digest):
            if refusal := key.refusal(now := time.time()):
                raise refusal
            self._used_at[digest] = now
        return key

    async def _ask_for_sync(self, done: asyncio.Event, seconds: float) -> None:
        self._sync_wanted.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await done.wait()

    async def follow(self, sync_keys: Callable[..., Awaitable[pb.SyncKeysResponse]]) -> None:
        while True:
            this_sync, self._next_sync = self._next_sync, asyncio.Event()
            self._sync_wanted.clear()
            if self._live_config.current.teams:
                await self._sync(sync_keys)
                self._end_requests_of_invalid_keys()
            this_sync.set()
            await asyncio.sleep(_LEAST_SYNC_GAP)
            with suppress(TimeoutError):
                async with asyncio.timeout(_SYNC_SECONDS - _LEAST_SYNC_GAP):
                    await self._sync_wanted.wait()

    async def _sync(self, sync_keys: Callable[..., Awaitable[pb.SyncKeysResponse]]) -> None:
        used_at, self._used_at = self._used_at, {}
        request = pb.SyncKeysRequest(version=self._version, used_at=used_at)
        try:
            reply = await sync_keys(request, timeout=_PATIENCE_SECONDS)
        except CorralError as error:  # the keys that it knows go on working
            self._used_at = used_at | self._used_at
            if not self._is_failing:
                log.warning("keys cannot be brought up to date", cause=error.message)
            self._is_failing = True
            return
        self._is_failing = False
        if reply.changed:
            self._version, self._stored = reply.version, {each.sha256: _key_of(each) for each in reply.keys}
            self._merge(self._live_config.current)
        self._has_synced.set()

    def _end_requests_of_invalid_keys(self) -> None:
        now = time.time()
        for request in self.open_requests:
            if (key := self._by_id.get(request.key_id)) and (refusal := key.refusal(now)):
                request.end(refusal)


def _key_of(stored: pb.StoredKey) -> Key:
    expires_at = stored.expires_at if stored.HasField("expires_at") else math.inf
    return Key(key_id(stored.sha256), stored.team, expires_at, stored.revoked)


class WhileKeyIsValid:
    """A block that is cancelled, and raises UNAUTHENTICATED, if its key is revoked or expires meanwhile."""

    __slots__ = ("_refusal", "_ring", "_task", "key_id")

    def __init__(self, ring: KeyRing, key_id: str) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._ring, self.key_id, self._task = ring, key_id, task
        self._refusal: CorralError | None = None

    def __enter__(self) -> None:
        self._ring.open_requests.add(self)

    def end(self, refusal: CorralError) -> None:
        if not self._refusal:
            self._refusal = refusal
            self._task.cancel()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._ring.open_requests.discard(self)
        if self._refusal and not self._task.uncancel() and kind is asyncio.CancelledError:
            raise self._refusal from None
