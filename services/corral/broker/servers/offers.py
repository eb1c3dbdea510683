"""What an MCP server offers, read to the last page."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import structlog
from mcp import Client, MCPError, types
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic import ValidationError

_MOST_ITEMS = 10_000

log = structlog.get_logger()


@dataclass(frozen=True)
class Offers:
    tools: list[types.Tool] = field(default_factory=list)
    prompts: list[types.Prompt] = field(default_factory=list)
    has_resources: bool = False
    instructions: str = ""


async def read_offers(client: Client) -> Offers:
    able = client.server_capabilities
    return Offers(
        await all_pages(client.list_tools, "tools")
        if able.tools or not (able.prompts or able.resources)
        else [],
        await _or_none(all_pages(client.list_prompts, "prompts"), "prompts") if able.prompts else [],
        bool(able.resources and await _or_none(resources_of(client, most=1), "resources")),
        client.instructions or "",
    )


async def _or_none(listing: Awaitable[list[Any]], what: str) -> list[Any]:
    """A fault in a server's prompts or resources must not take its tools away."""
    try:
        return await listing
    except (ConnectionClosedError, SessionNotFoundError):
        raise
    except (MCPError, OAuthError, ValidationError) as error:
        log.warning("mcp listing failed", listing=what, cause=str(error)[:200])
        return []


async def resources_of(
    client: Client, most: int = _MOST_ITEMS
) -> list[types.Resource | types.ResourceTemplate]:
    templates = await all_pages(client.list_resource_templates, "resource_templates", most)
    return [*await all_pages(client.list_resources, "resources", most), *templates]


async def all_pages(page_at: Callable[..., Awaitable[Any]], key: str, most: int = _MOST_ITEMS) -> list[Any]:
    items: list[Any] = []
    cursor, seen = None, set[str | None]()
    try:
        while cursor not in seen and len(items) < most:
            seen.add(cursor)
            page = await page_at(cursor=cursor)
            items += getattr(page, key)
            cursor = page.next_cursor or None
    except MCPError as error:
        if error.code != types.METHOD_NOT_FOUND:  # servers often claim more than they have
            raise
    return items
