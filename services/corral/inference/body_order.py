"""The order of the fields in the body that a host receives. An answer's key is over those bytes."""

from collections.abc import Mapping
from typing import Any


def in_fixed_order(body: Mapping[str, Any]) -> dict[str, Any]:
    """With its fields, its options and each message's fields sorted.

    Order inside `tools`, `format` and a call's arguments reaches the model, and stays.
    """
    ordered = _sorted(body)
    if "options" in body:
        ordered["options"] = _sorted(body["options"])
    if "messages" in body:
        ordered["messages"] = [_sorted(message) for message in body["messages"]]
    return ordered


def _sorted(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: fields[name] for name in sorted(fields)}
