"""Arguments that are typed as NAME=VALUE."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from corral.common.errors import invalid


def parse_pairs(pairs: Iterable[str]) -> dict[str, str]:
    values = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals or name in values:
            raise invalid(f"'{pair[:80]}': write each argument once, as NAME=VALUE.")
        values[name] = value
    return values


def typed(values: Mapping[str, str], schema: Mapping[str, Any]) -> dict[str, Any]:
    """A value is JSON, unless its parameter takes a string or it does not parse."""
    arguments: dict[str, Any] = dict(values)
    for name, value in values.items():
        if schema.get("properties", {}).get(name, {}).get("type") != "string":
            with suppress(ValueError, RecursionError):
                arguments[name] = json.loads(value)
    return arguments
