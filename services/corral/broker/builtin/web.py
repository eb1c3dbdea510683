"""Fetches pages from the listed hosts."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial

import httpx

from corral.broker.tools import Arguments, Result, Tool, ToolError, takes, text
from corral.common.config.server import is_loopback
from corral.common.config.tools import FetchConfig
from corral.common.parsing import run_parser
from corral.formats.html import as_markdown

_MOST_BYTES = 2 << 20
_MOST_REDIRECTS = 5
_TEXT_TYPES = ("text/", "json", "xml", "yaml")


def is_listed(url: httpx.URL, hosts: Sequence[str]) -> bool:
    """A host that is listed without a port stands for the ports 80 and 443 alone."""
    usual_port = {"http": 80, "https": 443}.get(url.scheme)
    host = f"[{url.host}]" if ":" in url.host else url.host
    names = [f"{host}:{url.port or usual_port}", *([] if url.port else [host])]
    matches = (
        name == each or (each[0] == "*" and fnmatchcase(name, each)) for name in names for each in hosts
    )
    return usual_port is not None and not url.userinfo and any(matches)


async def _fetch(hosts: Sequence[str], arguments: Arguments) -> Result:
    written = arguments["url"].strip()
    try:
        url = httpx.URL(written if "://" in written else f"https://{written}")
        for _ in range(1 + _MOST_REDIRECTS):
            if not is_listed(url, hosts):
                raise ToolError(f"{str(url)[:200]} may not be fetched; the hosts are: {', '.join(hosts)}.")
            async with (
                httpx.AsyncClient(timeout=None, trust_env=not is_loopback(url.host)) as http,
                # A small compressed body can unpack to any size.
                http.stream("GET", url, headers={"Accept-Encoding": "identity"}) as response,
            ):
                if not response.next_request:
                    return Result(await _text_of(response), sources=(str(url),))
                url = response.next_request.url
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise ToolError(f"Cannot fetch {written[:200]}: {str(error) or type(error).__name__}.") from error
    raise ToolError(f"It redirects more than {_MOST_REDIRECTS} times.")


async def _text_of(response: httpx.Response) -> str:
    kind = response.headers.get("content-type", "text/plain").lower()
    if not response.is_success:
        raise ToolError(f"The server answered {response.status_code} {response.reason_phrase}.")
    if response.headers.get("content-encoding", "identity") != "identity":
        raise ToolError("The server sent it compressed, though it was asked not to.")
    if not any(each in kind for each in _TEXT_TYPES):
        raise ToolError(f"It is {kind[:80]}, not text.")
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        if len(body) > _MOST_BYTES:
            raise ToolError(f"It is larger than {_MOST_BYTES >> 20} MiB.")
    if "html" in kind:
        return await run_parser(as_markdown, bytes(body), response.charset_encoding)
    return body.decode(response.encoding or "utf-8", errors="replace")


def web_tools(config: FetchConfig) -> list[Tool]:
    description = f"Fetch the text of a web page on {', '.join(config.hosts)}."
    schema, run = takes(url=text("The page's address.")), partial(_fetch, config.hosts)
    return (
        [Tool("fetch_url", description, schema, run, tags=("web",), read_only=True)] if config.hosts else []
    )
