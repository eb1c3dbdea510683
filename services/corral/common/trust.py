"""Who is calling, and what they may call."""

import base64
import hashlib
import hmac
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass

from corral.api.errors import Code, CorralError
from corral.api.v1 import common_pb2
from corral.common.config import Config
from corral.common.config.loading import LiveConfig
from corral.common.config.server import DEFAULT_TEAM
from corral.common.errors import denied


@dataclass(frozen=True, slots=True)
class Caller:
    team: str = DEFAULT_TEAM
    admin: bool = False
    run_id: str = ""
    service: bool = False
    """The call came from another corral service, on the team's behalf."""


_NOBODY_IN_PARTICULAR = Caller()
_caller: ContextVar[Caller] = ContextVar("caller", default=_NOBODY_IN_PARTICULAR)


def current_caller() -> Caller:
    return _caller.get()


def set_caller(caller: Caller) -> None:
    """For the rest of this task. Every call to another service carries the caller along."""
    _caller.set(caller)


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
        self._owner = {hash_key(owner_key): Caller(admin=True)} if owner_key else {}
        self._learn_keys(config.current)
        config.on_change(self._learn_keys)

    def _learn_keys(self, config: Config) -> None:
        self.asks_for_keys = bool(config.teams)
        # corral's own chores act as the default team, and a stranger's health check as none.
        self._known_teams = {*config.teams, DEFAULT_TEAM, ""}
        self._callers = self._owner | {
            digest: Caller(name, team.admin)
            for name, team in config.teams.items()
            for digest in team.key_sha256
        }

    def identify(self, authorization: str, api_key: str = "") -> Caller:
        """A client may send both, with a placeholder in one."""
        if not self.asks_for_keys:
            return Caller(admin=True)
        for key in (_key_in(authorization), api_key.strip()):
            if key and (caller := self._callers.get(hash_key(key))):
                return caller
        cause = "This key is not known" if authorization or api_key else "A key is needed"
        advice = "send your team's as `Authorization: Bearer <key>` (for the CLI, set CORRAL_API_KEY)"
        raise CorralError(Code.UNAUTHENTICATED, f"{cause}; {advice}.")

    def admit(self, metadata: Mapping[str, str], access: int) -> Caller:
        if hmac.compare_digest(metadata.get("corral-secret", "").encode(), self._secret.encode()):
            team = metadata.get("corral-team", DEFAULT_TEAM)
            caller = Caller(team, "corral-admin" in metadata, metadata.get("corral-run", ""), service=True)
        else:
            caller = self.identify(metadata.get("authorization", ""))
        # Work that a team began, such as a batch, outlasts its keys. Internal calls tidy up after it.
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
        return caller

    def vouch_for(self, caller: Caller) -> tuple[tuple[str, str], ...]:
        metadata = [("corral-secret", self._secret), ("corral-team", caller.team)]
        if caller.admin:
            metadata.append(("corral-admin", "1"))
        if caller.run_id:
            metadata.append(("corral-run", caller.run_id))
        return tuple(metadata)
