"""What a tool's schema says of the values that it takes."""

from functools import lru_cache
from typing import Any

from corral.agent.state.records import Tool
from corral.text.ranking import terms

IDENTIFIER_SUFFIXES = frozenset(terms("id number code key ref reference sku isbn uuid hash serial"))
_SEARCH_SUFFIXES = frozenset(terms("query q pattern keyword term search"))
_OTHER_TEXT_SUFFIXES = frozenset(terms("path file directory url uri sql expression text date time"))
_CONTENT_SUFFIXES = frozenset(terms("content text body"))

Schema = dict[str, Any]


def required(tool: Tool) -> dict[str, Schema]:
    properties = tool.parameters.get("properties", {})
    return {name: properties.get(name, {}) for name in tool.parameters.get("required", ())}


def identifiers_of(tool: Tool) -> list[str]:
    """Its required parameters whose names end in id, code or the like."""
    return [
        name
        for name, schema in required(tool).items()
        if _last_word(name) in IDENTIFIER_SUFFIXES
        and schema.get("type") in ("string", "integer")
        and "enum" not in schema
    ]


def first_text(tool: Tool) -> str:
    """Its first required parameter that takes any text."""
    texts = (
        name for name, each in required(tool).items() if each.get("type") == "string" and "enum" not in each
    )
    return next(texts, "")


def content_parameter(tool: Tool) -> str:
    """The required parameter that takes a whole text, as in `write_file(path, content)`."""
    texts = (name for name, each in required(tool).items() if each.get("type") == "string")
    return next((name for name in texts if _last_word(name) in _CONTENT_SUFFIXES), "")


def only_parameter(tool: Tool) -> str:
    """Its one required parameter, if it has just one."""
    names = list(required(tool))
    return names[0] if len(names) == 1 else ""


def takes_one_name(tool: Tool) -> bool:
    """As `get_city(city)` does. An identifier, a path and a query are no names."""
    name = only_parameter(tool)
    is_text = bool(name) and name == first_text(tool) and not identifiers_of(tool)
    return is_text and _last_word(name) not in _SEARCH_SUFFIXES | _OTHER_TEXT_SUFFIXES


def is_search(tool: Tool) -> bool:
    name = only_parameter(tool)
    return name == first_text(tool) and _last_word(name) in _SEARCH_SUFFIXES


@lru_cache(maxsize=4096)
def _last_word(name: str) -> str:
    return "".join(terms(name)[-1:])
