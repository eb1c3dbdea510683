"""Repairs a server's list of tools. The SDK refuses the whole list for one entry that breaks the spec."""

from collections.abc import Awaitable, Callable
from typing import Any

_HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint")


async def repair_tool_lists(
    message: Any, call_next: Callable[[Any], Awaitable[dict[str, Any]]]
) -> dict[str, Any]:
    """A middleware for the SDK's client."""
    result = await call_next(message)
    if message.method != "tools/list" or not isinstance(listed := result.get("tools"), list):
        return result
    return result | {"tools": [_repaired(tool) for tool in listed if _has(tool, "name", str)]}


def _has(value: Any, key: str, kind: type) -> bool:
    return isinstance(value, dict) and isinstance(value.get(key), kind)


def _repaired(tool: dict[str, Any]) -> dict[str, Any]:
    """Keeps what corral reads. A hint that is not true or false counts as absent."""
    texts = {key: tool[key] for key in ("name", "title", "description") if _has(tool, key, str)}
    hints = {key: tool["annotations"][key] for key in _HINTS if _has(tool.get("annotations"), key, bool)}
    schema = tool["inputSchema"] if _has(tool, "inputSchema", dict) else {}
    return texts | {"annotations": hints, "inputSchema": _object_schema(schema)}


def _object_schema(schema: dict[str, Any]) -> dict[str, Any]:
    kinds = {"$schema": str, "properties": dict, "required": list}
    repaired = {key: value for key, value in schema.items() if _has(schema, key, kinds.get(key, object))}
    if "properties" in repaired:
        properties = repaired["properties"].items()
        repaired["properties"] = {name: p if isinstance(p, dict | bool) else {} for name, p in properties}
    if "required" in repaired:
        repaired["required"] = [name for name in repaired["required"] if isinstance(name, str)]
    return repaired | {"type": "object"}
