"""Rescues tool calls that a model wrote as text. Pure code: docs/reference/tools.md has the rules."""

from .check import check_call
from .holdback import Holdback, compile_patterns
from .lone_call import tool_of_lone_call
from .rescue import salvage
from .results import Problem, Salvaged, SalvagedCall, Schemas

__all__ = [
    "Holdback",
    "Problem",
    "Salvaged",
    "SalvagedCall",
    "Schemas",
    "check_call",
    "compile_patterns",
    "salvage",
    "tool_of_lone_call",
]
