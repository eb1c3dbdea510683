"""The limits on the tools and schemas of a guarded chat. Finding and checking calls takes time by them."""

from corral.api.chat import Chat
from corral.common.errors import too_large
from corral.common.json_schema.usability import excess_in

_MOST_TOOLS = 256
_MOST_NAME_CHARS = 10_000
_WAY_ON = "or turn the guard off with the header `Corral-Guard: off`"


def check_limits(chat: Chat) -> None:
    if len(chat.tools) > _MOST_TOOLS:
        raise too_large(f"There are over {_MOST_TOOLS} tools; send fewer, {_WAY_ON}.")
    if sum(len(tool.name) for tool in chat.tools) > _MOST_NAME_CHARS:
        raise too_large(
            f"The tools' names have over {_MOST_NAME_CHARS:,} characters; shorten them, {_WAY_ON}."
        )
    schemas = [(tool.name[:80], tool.parameters) for tool in chat.tools]
    for name, schema in [*schemas, ("the answer", chat.output)]:
        if isinstance(schema, dict) and (excess := excess_in(schema)):
            raise too_large(f"The schema of {name} is too large: {excess}; simplify it, {_WAY_ON}.")
