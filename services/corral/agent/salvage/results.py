"""The types that `salvage` takes and returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Schemas = Mapping[str, Mapping[str, Any]]
"""Each tool's name, and the JSON Schema of its parameters."""


@dataclass(frozen=True)
class SalvagedCall:
    """A call to a declared tool, with arguments that fit its schema."""

    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Problem:
    """A call that cannot run, or may not be meant. The message is written for the model."""

    kind: Literal["unknown_tool", "bad_arguments", "truncated", "unclear"]
    tool: str
    message: str


@dataclass(frozen=True)
class Salvaged:
    calls: tuple[SalvagedCall, ...] = ()
    problems: tuple[Problem, ...] = ()
    syntax: str = ""
    """The first call's or problem's syntax, from a fixed set of labels."""
    prose: str = ""
    """The text less the calls and their markup; all of it when there are none."""
