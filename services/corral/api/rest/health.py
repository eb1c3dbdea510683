"""The body of /v1/health."""

from typing import Literal

from corral.api.rest.base import Reply


class Part(Reply):
    name: str
    healthy: bool
    error: str = ""
    """Why it is not healthy. Where teams are configured, only a caller with a key sees it."""


class Health(Reply):
    status: Literal["starting", "ok", "degraded", "stopping"]
    version: str
    services: list[Part]
    hosts: list[Part] = []
    mcp_servers: list[Part] = []
