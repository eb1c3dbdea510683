"""Narrows the team's tools, skills and collections to those that both a run and its agent allow."""

from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar

from corral.api.v1.broker_pb2 import Scope
from corral.broker.registry import allowed, is_among, matches
from corral.broker.tools import Tool
from corral.common.errors import invalid

run_scopes: ContextVar[Sequence[Scope]] = ContextVar("run_scopes", default=())
"""The scopes of the run that the current task serves."""

# The tool that a list of skills or collections would be useless without.
_IMPLIED_TOOLS = {"skills": "load_skill", "collections": "search_knowledge"}
_LISTED_BY = {"tools": "corral tools", "skills": "corral skills", "collections": "corral knowledge list"}


def lists_of(kind: str) -> list[Sequence[str]]:
    """The allow-lists for `tools`, `skills` or `collections`."""
    return [getattr(scope, kind).names for scope in run_scopes.get() if scope.HasField(kind)]  # type: ignore[arg-type]


def may_search(collection: str) -> bool:
    return all(is_among(collection, patterns) for patterns in lists_of("collections"))


def tools_in_scope(tools: dict[str, Tool], always: str) -> dict[str, Tool]:
    for scope in run_scopes.get():
        if scope.HasField("tools"):
            implied = [tool for kind, tool in _IMPLIED_TOOLS.items() if getattr(scope, kind).names]
            tools = allowed(tools, [*scope.tools.names, *implied, always])
    return tools


def is_named(tool: Tool) -> bool:
    """Whether a scope lists the tool by its exact name, and not by a pattern."""
    return any(tool.name in patterns for patterns in lists_of("tools"))


def unmatched(
    scope: Scope, tools: Mapping[str, Tool], skills: Iterable[str], collections: Iterable[str]
) -> list[tuple[str, str]]:
    """The kind and the pattern of each entry that matches nothing."""
    found = [("tools", p) for p in scope.tools.names if not any(matches(tool, p) for tool in tools.values())]
    for kind, names in (("skills", list(skills)), ("collections", list(collections))):
        found += [(kind, p) for p in getattr(scope, kind).names if not any(is_among(n, [p]) for n in names)]
    return found


def refuse_unmatched(entries: Sequence[tuple[str, str]], *, within_agent: bool) -> None:
    for kind, pattern in entries[:1]:
        if within_agent:
            advice = "a run can only narrow its agent"
            raise invalid(f"`{kind}`: the agent has no {kind[:-1]} '{pattern}'; {advice}.")
        raise invalid(f"`{kind}`: there is no {kind[:-1]} '{pattern}'; `{_LISTED_BY[kind]}` lists them.")
