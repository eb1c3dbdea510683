"""Recognises a reply that is only `tool(...)`, however it is formatted, which is no answer."""

import re

from .names import resolve_tool
from .results import Schemas
from .shapes import Shape

_LONE_CALL = re.compile(
    r"[\s`*_\"'“>$•\[-]*+(?:\w{1,12}\n|\d\. )?(?:await )?`?"
    r"(?P<name>[^\W\d][\w.-]{0,127}+) ?"
    r"\((?P<arguments>(?:[^()]|\([^()]*+\))*+)\)[\s`*_\"'”.;\]]*+"
)


def tool_of_lone_call(text: str, schemas: Schemas) -> str | None:
    """The tool that the whole text calls.

    None for a signature, which names parameters and gives no values.
    """
    call = _LONE_CALL.fullmatch(text)
    if not call or not (tool := resolve_tool(call["name"], schemas)):
        return None
    names = {part.partition(":")[0].strip() for part in call["arguments"].split(",")}
    is_signature = names <= Shape.of(schemas[tool]).properties.keys() and not re.search(
        "[\"']", call["arguments"]
    )
    is_remark = f"{call['name']} (" in text and not re.match(r"\s*(?:[\"'\d]|\w+=)", call["arguments"])
    return None if is_signature or is_remark else tool
