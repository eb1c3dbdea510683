"""The typed Python client of corral's REST API.

async with Client("http://127.0.0.1:8080") as corral:
    run = await corral.run("What time is it in Oslo?")
"""

import os
import ssl
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import httpx

from corral.api.errors import Code, CorralError
from corral.api.rest.health import Health
from corral.client.agents import AgentCalls
from corral.client.blocking import Blocking
from corral.client.checkpoint import CheckpointCalls
from corral.client.fleet import FleetCalls
from corral.client.keys import KeyCalls
from corral.client.runs import RunCalls
from corral.client.schedules import ScheduleCalls
from corral.client.tools import ToolCalls
from corral.client.usage import UsageCalls

__all__ = ["BlockingClient", "Client", "Code", "CorralError"]


class Client(
    AgentCalls, RunCalls, ScheduleCalls, FleetCalls, ToolCalls, CheckpointCalls, UsageCalls, KeyCalls
):
    """`url`, `api_key` and `ca_file` default to CORRAL_URL, CORRAL_API_KEY and CORRAL_CA_FILE.

    A call that fails raises CorralError, and an argument that no server would take ValueError. There is no
    time limit by default, since a model may take minutes to load.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        timeout: float | None = None,
        ca_file: str | Path | None = None,
    ) -> None:
        url = url or os.environ.get("CORRAL_URL") or "127.0.0.1:8080"
        api_key = (api_key or os.environ.get("CORRAL_API_KEY", "")).strip()
        try:
            base_url = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise CorralError(Code.INVALID_ARGUMENT, f"'{url}' is not a URL ({error}).") from error
        ca_file = ca_file or os.environ.get("CORRAL_CA_FILE")
        try:  # plain HTTP needs no authorities, and loading them is slow
            verify = ssl.create_default_context(cafile=ca_file) if ca_file else base_url.scheme != "http"
        except OSError as error:
            raise CorralError(Code.INVALID_ARGUMENT, f"Cannot use {ca_file}: {error.strerror}.") from error
        self._http = httpx.AsyncClient(
            base_url=base_url,
            verify=verify,
            headers={b"Authorization": f"Bearer {api_key}".encode()} if api_key else {},
            timeout=httpx.Timeout(timeout, connect=5),
            trust_env=base_url.host not in ("127.0.0.1", "::1", "localhost"),  # no proxy can reach these
        )

    @property
    def url(self) -> str:
        return str(self._http.base_url).rstrip("/")

    async def health(self) -> Health:
        with self._network_errors():
            response = await self._http.get("/v1/health")
        try:
            return Health.model_validate_json(response.content)
        except ValueError:
            message = f"What answers at {self._http.base_url} is not corral; check the address."
            raise CorralError(Code.UNKNOWN, message) from None

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        await self.aclose()


class BlockingClient(Blocking):
    """A Client for scripts and notebooks: the same arguments and methods, without `await`."""

    def __init__(self, url: str | None = None, **options: Any) -> None:
        super().__init__(Client(url, **options))
