"""Turns what an MCP server sends into what a model reads."""

import json
from collections.abc import Sequence
from typing import Any

from mcp import types

from corral.broker.tools import Result
from corral.common.jsontext import to_json

_MOST_IMAGES, _LARGEST_IMAGE = 4, 6 << 20

Part = types.ContentBlock | types.TextResourceContents | types.BlobResourceContents


def read_result(result: types.CallToolResult) -> Result:
    parts: list[Part] = list(result.content)
    texts = [part.text for part in parts if isinstance(part, types.TextContent) and part.text.strip()]
    if (data := result.structured_content) is not None and not (texts and _is_repeated(data, texts)):
        parts.append(types.TextContent(text=to_json(data)))
    return read_parts(parts, is_error=result.is_error)


def _is_repeated(data: Any, texts: list[str]) -> bool:
    """Whether the texts hold all of the structured content."""
    whole, values = "\n".join(texts), [_parsed(text) for text in texts]
    readings = [whole, texts, values, *values]
    # SDKs wrap a value that is no object as {"result": value}, and give a list as one text for each item.
    wrapped = list(data.values()) if isinstance(data, dict) and len(data) == 1 else []
    if data == {} or any(each in readings for each in (data, *wrapped)):
        return True
    return isinstance(data, dict | list) and "".join(to_json(data).split()) in "".join(whole.split())


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def read_parts(parts: Sequence[Part], *, is_error: bool = False) -> Result:
    plain = [part.resource if isinstance(part, types.EmbeddedResource) else part for part in parts]
    images = [image for part in plain if (image := _image_in(part)) and len(image) <= _LARGEST_IMAGE]
    return Result("\n".join(filter(None, map(_text_of, plain))), is_error, tuple(images[:_MOST_IMAGES]))


def _image_in(part: Part) -> str:
    if isinstance(part, types.BlobResourceContents) and (part.mime_type or "").startswith("image/"):
        return part.blob
    return part.data if isinstance(part, types.ImageContent) else ""


def _text_of(part: Part) -> str:
    if isinstance(part, types.TextContent | types.TextResourceContents):
        return part.text
    if isinstance(part, types.ResourceLink):
        return f"Resource {part.uri}: {part.description or part.name}"
    return f"[A file of the type {getattr(part, 'mime_type', None) or 'unknown'}.]"


def read_prompt(result: types.GetPromptResult) -> str:
    is_dialogue = any(message.role != "user" for message in result.messages)
    return "\n\n".join(
        f"{message.role.title()}: " * is_dialogue + read_parts([message.content]).text
        for message in result.messages
    )
