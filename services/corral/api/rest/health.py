"""The body of /v1/health."""

from typing import Literal

from corral.api.rest.base import Reply


class Part(Reply):
    name: str
    healthy: bool
    error: str = ""
    """Why it is not healthy."""


class Health(Reply):
    """Where there are teams, all but `status` is empty for a caller without a key."""

    status: Literal["starting", "ok", "degraded", "stopping"]
    version: str
    services: list[Part]
    hosts: list[Part] = []
    mcp_servers: list[Part] = []
