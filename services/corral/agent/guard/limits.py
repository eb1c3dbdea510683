"""Limits on the tools and schemas of a guarded chat, since the time to check a reply grows with them."""

from corral.api.chat import Chat
from corral.common.errors import too_large
from corral.common.json_schema.usability import excess_in

_MOST_TOOLS = 256
_MOST_NAME_CHARS = 10_000
_OTHER_REMEDY = "or turn the guard off with the header `Corral-Guard: off`"


def check_limits(chat: Chat) -> None:
    if len(chat.tools) > _MOST_TOOLS:
        raise too_large(f"There are over {_MOST_TOOLS} tools; send fewer, {_OTHER_REMEDY}.")
    if sum(len(tool.name) for tool in chat.tools) > _MOST_NAME_CHARS:
        raise too_large(
            f"The tools' names have over {_MOST_NAME_CHARS:,} characters; shorten them, {_OTHER_REMEDY}."
        )
    schemas = [(tool.name[:80], tool.parameters) for tool in chat.tools]
    for name, schema in [*schemas, ("the answer", chat.output)]:
        if isinstance(schema, dict) and (excess := excess_in(schema)):
            raise too_large(f"The schema of {name} is too large: {excess}; simplify it, {_OTHER_REMEDY}.")
