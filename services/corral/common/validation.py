"""Checks a value against a JSON Schema that a caller or a tool brought, in bounded time.

No limit on a schema's size can bound it: a small one that refers to itself can double its work at each
level of the value.
"""

import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

from jsonschema import ValidationError
from jsonschema.exceptions import best_match
from jsonschema.validators import extend
from referencing import Registry

from corral.common.patterns import PatternError, compiled
from corral.common.schemas import dialect_of, mixes_patterns_and_unevaluated

_CPU_SECONDS = 0.5
_MATCH_SECONDS = 0.05

Errors = Iterator[ValidationError]


class TooCostlyError(Exception):
    """The check was given up, so the value is not known to fit."""


@dataclass
class _Budget:
    seconds: float = _CPU_SECONDS
    deadline: float = 0
    """Of the check that is under way, on this thread's CPU clock."""


_budget: ContextVar[_Budget] = ContextVar("validation_budget")


@contextmanager
def one_budget() -> Iterator[_Budget]:
    """The checks in this block share the time of one, as those of a reply's many calls must."""
    token = _budget.set(budget := _budget.get(_Budget()))
    try:
        yield budget
    finally:
        _budget.reset(token)


def error_in(value: Any, schema: Mapping[str, Any], *, among_first: int = 20) -> ValidationError | None:
    """The most telling error. Raises TooCostlyError, and what a broken pattern or reference raises."""
    if mixes_patterns_and_unevaluated(schema):
        raise PatternError("`patternProperties` cannot be used with `unevaluatedProperties`")
    # An empty registry resolves local references only; the default one would fetch.
    validator = _bounded(dialect_of(schema))(schema, registry=Registry())
    with one_budget() as budget:
        budget.deadline = time.thread_time() + budget.seconds
        try:
            error: ValidationError | None = best_match(islice(validator.iter_errors(value), among_first))
        finally:
            budget.seconds = budget.deadline - time.thread_time()
    return error


@cache
def _bounded(dialect: Any) -> Any:
    keywords = dialect.VALIDATORS | {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties(dialect.VALIDATORS["additionalProperties"]),
        "uniqueItems": _unique_items,
    }
    bounded: Any = extend(dialect, keywords)  # type: ignore[no-untyped-call]
    evolve = bounded.evolve

    def enter(validator: Any, **changes: Any) -> Any:
        """Every step into a subschema comes through here."""
        _check_time()
        if isinstance(schema := changes.get("schema"), dict) and "$schema" in schema:
            # With it, the library would go on with its own class for that dialect.
            changes["schema"] = {key: value for key, value in schema.items() if key != "$schema"}
        return evolve(validator, **changes)

    bounded.evolve = enter
    return bounded


def _check_time() -> None:
    if time.thread_time() > _budget.get().deadline:
        raise TooCostlyError("checking it against the schema takes too long")


def _matches(pattern: str, text: str) -> bool:
    _check_time()
    try:
        return compiled(pattern).search(text, timeout=_MATCH_SECONDS, concurrent=False) is not None
    except TimeoutError:
        raise TooCostlyError(f"matching it against the pattern {pattern[:80]!r} takes too long") from None


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Errors:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, rules: dict[str, Any], value: Any, schema: Any) -> Errors:
    for pattern, rule in rules.items() if isinstance(value, dict) else ():
        for key in value:
            if _matches(pattern, key):
                yield from validator.descend(value[key], rule, path=key, schema_path=pattern)


def _additional_properties(usual: Callable[..., Errors]) -> Callable[..., Errors]:
    def check(validator: Any, rule: Any, value: Any, schema: Any) -> Errors:
        if isinstance(value, dict) and (patterns := schema.get("patternProperties")):
            value = {key: v for key, v in value.items() if not any(_matches(each, key) for each in patterns)}
        return usual(validator, rule, value, {"properties": schema.get("properties", {})})

    return check


def _unique_items(validator: Any, wanted: bool, value: Any, schema: Any) -> Errors:
    """The library compares every pair of objects."""
    if wanted and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield ValidationError(f"{value!r} has non-unique elements")


def _hashable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _hashable(member)) for key, member in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list) else (isinstance(value, bool), value)
