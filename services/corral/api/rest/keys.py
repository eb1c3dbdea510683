"""The bodies of /v1/keys."""

from datetime import datetime

from corral.api.rest.base import Reply, Request, examples


class KeyRequest(Request):
    model_config = examples({"team": "search", "name": "the search page"})

    team: str
    """One of the config's `teams`. The key may do what the team may."""
    name: str
    """What it is for."""
    expires: datetime | None = None
    """In UTC, unless it has an offset. Absent is never."""


class Key(Reply):
    id: str
    """`key_`, then the first 12 digits of its SHA-256."""
    team: str
    name: str = ""
    source: str
    """`config` or `api`."""
    state: str
    """`active`, `expired` or `revoked`."""
    created_at: datetime | None = None
    expires: datetime | None = None
    last_used_at: datetime | None = None
    revoked_at: datetime | None = None


class NewKey(Key):
    key: str
    """Only its hash is stored."""


class KeyList(Reply):
    keys: list[Key]


class Identity(Reply):
    """Whose key a request has."""

    team: str
    admin: bool
    key_id: str
    """Empty where no key is asked for."""
    teams: list[str]
    """For an admin, all the config's."""
