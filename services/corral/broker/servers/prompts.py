"""The prompts of MCP servers, which a run can start from."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence

from mcp import types

from corral.broker.registry import is_among
from corral.broker.servers.content import read_prompt
from corral.broker.servers.supervisor import ServerAwayError, ServerLostError, Supervisor
from corral.broker.tools import ToolError
from corral.common.errors import invalid, not_found, unavailable

_TIMEOUT_SECONDS = 30

Prompts = dict[str, tuple[Supervisor, types.Prompt]]


def prompts_of(servers: Iterable[Supervisor], allowed: Sequence[str] | None) -> Prompts:
    named = {
        f"{server.name}/{each.name}": (server, each) for server in servers for each in server.offers.prompts
    }
    return {name: found for name, found in named.items() if allowed is None or is_among(name, allowed)}


async def fill_in(prompts: Prompts, name: str, arguments: Mapping[str, str]) -> str:
    matching = [full for full, (_, prompt) in prompts.items() if name in (full, prompt.name)]
    if not matching:
        raise not_found(f"There is no prompt '{name[:80]}'; `corral tools prompts` lists them.")
    if len(matching) > 1:
        raise invalid(f"Several servers have this prompt; name one of: {', '.join(matching)}.")
    server, prompt = prompts[matching[0]]
    takes = {each.name: each.required for each in prompt.arguments or ()}
    if missing := [each for each, required in takes.items() if required and each not in arguments]:
        raise invalid(f"The prompt needs the argument '{missing[0]}'.")
    if unknown := sorted(arguments.keys() - takes.keys()):
        raise invalid(
            f"The prompt has no argument '{unknown[0][:80]}'; it takes: {', '.join(takes) or 'none'}."
        )
    try:
        async with asyncio.timeout(server.config.timeout_seconds or _TIMEOUT_SECONDS):
            return read_prompt(
                await server.ask(lambda client: client.get_prompt(prompt.name, dict(arguments)))
            )
    except (TimeoutError, ServerAwayError, ServerLostError) as error:
        raise unavailable(str(error) or f"The server '{server.name}' gave no answer.") from error
    except ToolError as error:
        raise invalid(f"The server '{server.name}' refused: {error}") from error
