"""Rescues tool calls that a model wrote as text. Pure code: docs/salvage.md has the rules."""

from .check import check_call
from .holdback import Holdback, compile_patterns
from .lone_call import tool_of_lone_call
from .rescue import salvage
from .results import Call, Problem, Salvaged, Schemas

__all__ = [
    "Call",
    "Holdback",
    "Problem",
    "Salvaged",
    "Schemas",
    "check_call",
    "compile_patterns",
    "salvage",
    "tool_of_lone_call",
]
