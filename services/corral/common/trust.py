"""Who is calling, and what they may call."""

import base64
import hashlib
import hmac
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace

import orjson

from corral.api.errors import Code, CorralError
from corral.api.v1 import common_pb2
from corral.common.attribution import Attribution, label
from corral.common.config import Config
from corral.common.config.loading import LiveConfig
from corral.common.config.server import DEFAULT_TEAM
from corral.common.errors import denied
from corral.common.keys import KeyRing

_NO_ATTRIBUTION = Attribution()


@dataclass(frozen=True, slots=True)
class Caller:
    team: str = DEFAULT_TEAM
    admin: bool = False
    run_id: str = ""
    service: bool = False
    """The call came from another corral service, on the team's behalf."""
    attribution: Attribution = _NO_ATTRIBUTION


_DEFAULT_CALLER = Caller()
_caller: ContextVar[Caller] = ContextVar("caller", default=_DEFAULT_CALLER)


def current_caller() -> Caller:
    return _caller.get()


def set_caller(caller: Caller) -> None:
    """Sets the caller for the rest of this task. Every call to another service carries it along."""
    _caller.set(caller)


def name_end_user(user: str) -> None:
    """Attributes the rest of this task's calls to an end user."""
    caller = current_caller()
    set_caller(replace(caller, attribution=caller.attribution._replace(user=label(user))))


@contextmanager
def acting_as(caller: Caller) -> Iterator[None]:
    token = _caller.set(caller)
    try:
        yield
    finally:
        _caller.reset(token)


def hash_key(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def _key_in(authorization: str) -> str:
    """A bearer token, or the password of Basic auth, as in `http://anyone:KEY@host`."""
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = base64.b64decode(credentials).decode().partition(":")
            return password or user
    return credentials.strip() if scheme.lower() == "bearer" else ""


def unknown_team(name: str) -> CorralError:
    return denied(f"The team '{name}' is not in the config, so it may do nothing; add it under `teams`.")


class Gatekeeper:
    """Turns credentials into a Caller, and a Caller into credentials for the next service."""

    def __init__(self, config: LiveConfig, owner_key: str | None = None) -> None:
        """`owner_key` admits a command to the services that it started for itself."""
        self._secret = config.current.service_secret or secrets.token_urlsafe()
        self._owner_key = owner_key
        self.keys = KeyRing(config)
        self._learn_teams(config.current)
        config.on_change(self._learn_teams)

    def _learn_teams(self, config: Config) -> None:
        self.asks_for_keys, self._teams = bool(config.teams), config.teams
        # corral's own chores act as the default team, and a stranger's health check as none.
        self._known_teams = {*config.teams, DEFAULT_TEAM, ""}

    async def identify(self, request: Attribution, authorization: str, api_key: str = "") -> Caller:
        """The caller whose key is in either header. A client may send both, with a placeholder in one."""
        if not self.asks_for_keys:
            return Caller(admin=True, attribution=request)
        for secret in filter(None, (_key_in(authorization), api_key.strip())):
            if self._owner_key and hmac.compare_digest(secret.encode(), self._owner_key.encode()):
                return Caller(admin=True, attribution=request)
            if key := await self.keys.find(secret, hash_key(secret)):
                if (team := self._teams.get(key.team)) is None:
                    raise unknown_team(key.team)
                attribution = Attribution(request.request_id, request.route, key.id, request.user)
                return Caller(key.team, team.admin, attribution=attribution)
        cause = "This key is not known" if authorization or api_key else "A key is needed"
        advice = "send your team's as `Authorization: Bearer <key>` (for the CLI, set CORRAL_API_KEY)"
        raise CorralError(Code.UNAUTHENTICATED, f"{cause}; {advice}.")

    def vouched_for(self, metadata: Mapping[str, str]) -> Caller | None:
        """The caller that another corral service names in the metadata. None without the services' secret."""
        if not hmac.compare_digest(metadata.get("corral-secret", "").encode(), self._secret.encode()):
            return None
        labels = orjson.loads(metadata.get("corral-attribution-bin", "[]"))[: len(Attribution._fields)]
        team, run_id = metadata.get("corral-team", DEFAULT_TEAM), metadata.get("corral-run", "")
        return Caller(team, "corral-admin" in metadata, run_id, True, Attribution(*labels))

    def check_access(self, caller: Caller, access: int) -> None:
        # A removed team's work, such as a batch, stops at its next call. Internal calls still go through, to
        # clean up after it.
        if (
            self.asks_for_keys
            and caller.team not in self._known_teams
            and access != common_pb2.ACCESS_INTERNAL
        ):
            raise unknown_team(caller.team)
        if access == common_pb2.ACCESS_ADMIN and not caller.admin:
            raise denied(f"Team '{caller.team}' is not an admin; use the key of a team with `admin: true`.")
        if access == common_pb2.ACCESS_INTERNAL and not caller.service:
            raise denied("Only corral's own services may make this call; they must share `service_secret`.")

    def vouch_for(self, caller: Caller) -> tuple[tuple[str, str | bytes], ...]:
        """The metadata with which a call to another service says who its caller is."""
        metadata: list[tuple[str, str | bytes]] = [
            ("corral-secret", self._secret),
            ("corral-team", caller.team),
        ]
        if caller.admin:
            metadata.append(("corral-admin", "1"))
        if caller.run_id:
            metadata.append(("corral-run", caller.run_id))
        if caller.attribution != _NO_ATTRIBUTION:
            metadata.append(("corral-attribution-bin", orjson.dumps([*caller.attribution])))
        return tuple(metadata)
