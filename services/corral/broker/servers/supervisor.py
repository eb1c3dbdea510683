"""Keeps one MCP server connected. One task owns the connection, as the SDK requires; any task may use it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import anyio
import httpx2
import structlog
from mcp import Client, MCPError, types
from mcp.client.oauth import AuthorizationRequiredError, OAuthError, UserAuth
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic import ValidationError

from corral.broker.servers import oauth
from corral.broker.servers.listings import repair_tool_lists
from corral.broker.servers.offers import Offers, read_offers
from corral.broker.servers.transport import Connection
from corral.broker.tools import NoResultError, ToolError
from corral.common.config.mcp import McpServerConfig
from corral.common.tasks import cancel_all, in_background

T = TypeVar("T")

_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_PAUSE_WAITED_OUT = 0.25, 30, 2
_CHECK_SECONDS, _PROBE_SECONDS, _BETWEEN_LISTINGS = 30, 5, 0.1
_LIST_CHANGES = (
    types.ToolListChangedNotification,
    types.PromptListChangedNotification,
    types.ResourceListChangedNotification,
)

log = structlog.get_logger()


class ServerAwayError(ToolError):
    """The request did not reach the server."""


class ServerLostError(NoResultError):
    """The server went away with the request."""


class Supervisor:
    def __init__(self, name: str, config: McpServerConfig, auth: UserAuth | None) -> None:
        self.name, self.config, self.auth = name, config, auth
        self.error = "It is still starting."
        self.settled = asyncio.Event()
        """Set while the server is known to be up, or known to be down. Calls wait for that."""
        self.offers = Offers()
        """The server's last listing. It is kept while the server restarts, so runs keep their tools."""
        self._client: Client | None = None
        self._check_wanted = asyncio.Event()
        self._lifetime = anyio.CancelScope()
        self._pause = _FIRST_PAUSE
        self._calls_under_way = 0
        self._listing_seconds = 0.0

    def stop(self) -> None:
        self._lifetime.cancel()  # unlike a task's own cancel, this lets the SDK end the child

    async def run(self) -> None:
        with self._lifetime:
            while True:
                connection = Connection(self.config, self.auth, self._mark_suspect)
                started = time.monotonic()
                try:
                    await self._serve(connection)
                except Exception as error:
                    cause = _first_in(error)
                self.error = (
                    oauth.explain(cause, self.name)
                    if isinstance(cause, OAuthError)
                    else connection.explain(cause)
                )
                log.warning("mcp server down", server=self.name, cause=self.error)
                was_up, self._client = self._client is not None, None
                if was_up and time.monotonic() - started > _LONGEST_PAUSE:
                    self._pause = _FIRST_PAUSE
                if not was_up or self._pause > _LONGEST_PAUSE_WAITED_OUT:
                    self.settled.set()
                await self._wait_to_retry(cause)
                self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        self._client, self.error = None, "It was taken out of the config."
        self.settled.set()

    async def _wait_to_retry(self, cause: BaseException) -> None:
        with anyio.move_on_after(self._pause):
            if self.auth and isinstance(cause, AuthorizationRequiredError):
                with suppress(OAuthError):
                    await oauth.until_login_changes(self.auth)
                    return
            await anyio.sleep_forever()

    async def _serve(self, connection: Connection) -> None:
        client = Client(
            connection.open(),
            cache=None,
            validate_tool_results=False,
            message_handler=self._on_message,
            middleware=[repair_tool_lists],
        )
        with anyio.fail_after(self.config.start_seconds) as starting:
            async with client, in_background(self._listen(client)):
                await self._list(client)
                starting.deadline = float("inf")
                while True:
                    self._client, self.error = client, ""
                    if not self._check_wanted.is_set():
                        self.settled.set()
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_CHECK_SECONDS):
                            await self._check_wanted.wait()
                    await asyncio.sleep(_BETWEEN_LISTINGS)
                    self._check_wanted.clear()
                    await self._probe(client)
                    self.settled.set()

    async def _list(self, client: Client) -> None:
        started = time.monotonic()
        if (offers := await read_offers(client)) != self.offers:
            self.offers = offers
        self._listing_seconds = min(time.monotonic() - started, self.config.start_seconds)

    async def _probe(self, client: Client) -> None:
        """A listing is the health check: the newer protocol has no ping."""
        listing, idle_since = asyncio.create_task(self._list(client)), time.monotonic()
        try:
            while not (await asyncio.wait([listing], timeout=_BETWEEN_LISTINGS))[0]:
                if self._calls_under_way:  # a server may serve one request at a time
                    idle_since = time.monotonic()
                elif time.monotonic() - idle_since > self._seconds_for_listing():
                    raise TimeoutError
            listing.result()
        except Exception:
            self.settled.clear()  # calls wait for the next connection, and are not lost with this one
            raise
        finally:
            await cancel_all([listing])

    def _seconds_for_listing(self) -> float:
        """How long a health check may take. After a failed call it is shorter, since calls wait for it."""
        usual = _PROBE_SECONDS + 2 * self._listing_seconds
        return max(usual, self.config.start_seconds) if self.settled.is_set() else usual

    async def _on_message(self, message: object) -> None:
        if isinstance(message, _LIST_CHANGES):
            self._check_wanted.set()

    async def _listen(self, client: Client) -> None:
        """In the newer protocol, changes come only on a subscription. In the older one, asking fails."""
        with suppress(Exception):
            async with client.listen(
                tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True
            ) as changes:
                async for _ in changes:
                    self._check_wanted.set()
            self._check_wanted.set()

    def _mark_suspect(self) -> None:
        """Holds new calls back until a health check has passed."""
        if self._client:
            self.settled.clear()
            self._check_wanted.set()

    async def ask(self, request: Callable[[Client], Awaitable[T]]) -> T:
        """A request that provably did not arrive is sent once more, when the server has been checked."""
        with suppress(ServerAwayError):
            return await self._send(request)
        return await self._send(request)

    async def _send(self, request: Callable[[Client], Awaitable[T]]) -> T:
        await self.settled.wait()
        if (client := self._client) is None:
            raise ServerAwayError(f"The server '{self.name}' is down: {self.error}")
        self._calls_under_way += 1
        try:
            answer = await request(client)
        except asyncio.CancelledError:
            self._mark_suspect()
            raise
        except (ConnectionClosedError, SessionNotFoundError) as error:
            if client is self._client:
                self._mark_suspect()
            if _never_arrived(error):
                raise ServerAwayError(f"The server '{self.name}' could not be reached.") from error
            raise ServerLostError(f"The server '{self.name}' went away during the call.") from error
        except OAuthError as error:  # the server refused the token, or none was to be had
            if client is self._client:
                self._mark_suspect()
            raise ServerAwayError(f"The server '{self.name}': {oauth.explain(error, self.name)}") from error
        except MCPError as error:
            timed_out = error.code == types.REQUEST_TIMEOUT  # as a proxy says of the server behind it
            raise (NoResultError if timed_out else ToolError)(error.message) from error
        except (ValidationError, RuntimeError) as error:
            raise NoResultError(f"The server '{self.name}' sent a reply that cannot be read.") from error
        finally:
            self._calls_under_way -= 1
        self._pause = _FIRST_PAUSE
        return answer


def _first_in(error: BaseException) -> BaseException:
    return _first_in(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _never_arrived(error: MCPError) -> bool:
    if isinstance(cause := error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
        return cause.request.method == "POST"  # a GET resumes the answer to a request that did arrive
    return isinstance(error, SessionNotFoundError)
