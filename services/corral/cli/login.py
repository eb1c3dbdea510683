"""A person's OAuth sign-in to an MCP server. This command receives the browser's redirect for the server."""

import asyncio
import os
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

from aiohttp import web

from corral.api.rest.tools import Login
from corral.cli.output import note
from corral.client import Client
from corral.common.errors import unavailable

_WAIT_SECONDS = 600


async def log_in(client: Client, server: str, *, browser: bool) -> Login:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = (await client.start_login(server, port)).url
    redirect, state = urlsplit(_parameter(url, "redirect_uri")), _parameter(url, "state")
    callbacks: asyncio.Queue[str] = asyncio.Queue()

    async def on_request(request: web.BaseRequest) -> web.Response:
        if request.query.get("state") != state:
            return web.Response(status=404)
        callbacks.put_nowait(f"http://{redirect.netloc}{request.raw_path}")
        return web.Response(text="You can close this tab, and go back to the terminal.")

    runner = web.ServerRunner(web.Server(on_request, access_log=None), shutdown_timeout=1)
    await runner.setup()
    try:
        await _listen(runner, redirect.hostname, redirect.port or 80)
        note(f"Sign in to '{server}' at:\n\n{url}\n", "")
        note("If your browser is on another machine, paste here the address that it ends at.")
        _take_pasted_line(callbacks)
        if browser:  # a text browser would not return until it is closed
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        async with asyncio.timeout(_WAIT_SECONDS):
            callback = await callbacks.get()
    except TimeoutError:
        raise unavailable(f"Nobody signed in within {_WAIT_SECONDS // 60} minutes; try again.") from None
    finally:
        await runner.cleanup()
    return await client.finish_login(server, callback)


def _parameter(url: str, name: str) -> str:
    """A query parameter of the URL, which some sign-in pages put after the `#`."""
    return parse_qs(url.rpartition("?")[2])[name][0]


async def _listen(runner: web.ServerRunner, host: str | None, port: int) -> None:
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        raise unavailable(
            f"Cannot listen on {host}:{port} for the browser; stop what uses that port."
        ) from error


def _take_pasted_line(lines: asyncio.Queue[str]) -> None:
    loop = asyncio.get_running_loop()

    def read() -> None:
        # Not through `sys.stdin`, whose lock this thread would hold as Python exits.
        with suppress(OSError, RuntimeError), os.fdopen(sys.stdin.fileno(), "rb", 0, closefd=False) as stdin:
            if line := next(filter(None, map(bytes.strip, stdin)), b""):
                loop.call_soon_threadsafe(lines.put_nowait, line.decode(errors="replace"))

    threading.Thread(target=read, daemon=True).start()
