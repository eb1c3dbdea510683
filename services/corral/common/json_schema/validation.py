"""Checks a value against a JSON Schema that a caller or a tool brought, in bounded time.

No limit on a schema's size can bound that time: a small schema that refers to itself can double the work at
each level of the value. Services call this within `scheduling.run_checks`, to keep it off their event loop.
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
from referencing.exceptions import Unresolvable

from corral.common.json_schema.patterns import PatternError, matches
from corral.common.json_schema.usability import dialect_of, has_more_values, mixes_patterns_and_unevaluated
from corral.common.json_schema.worker import TooCostlyError as TooCostlyError
from corral.common.json_schema.worker import give_way, in_worker_if_slow

_CPU_SECONDS = 0.5
_QUICK_VALUES = 2_000

Errors = Iterator[ValidationError]


@dataclass
class _Budget:
    seconds: float = _CPU_SECONDS


_budget: ContextVar[_Budget] = ContextVar("validation_budget")
_deadline: ContextVar[float] = ContextVar("validation_deadline")
"""When the current check must end, on its thread's CPU clock."""


@contextmanager
def one_budget() -> Iterator[_Budget]:
    """Makes all checks in the block share one time limit, as those of a reply's many calls must."""
    token = _budget.set(budget := _budget.get(_Budget()))
    try:
        yield budget
    finally:
        _budget.reset(token)


def error_in(value: Any, schema: Mapping[str, Any], *, among_first: int = 20) -> ValidationError | None:
    """The most relevant error, if any.

    Raises TooCostlyError, or the error of a broken pattern or reference.
    """
    give_way(next_is_slow=has_more_values([value, schema], _QUICK_VALUES))
    with one_budget() as budget:
        seconds, budget.seconds = budget.seconds, 0  # a check that is given up leaves none
        outcome, budget.seconds = in_worker_if_slow(_check, value, dict(schema), among_first, seconds)
    if isinstance(outcome, str):
        raise Unresolvable(ref=outcome)
    if outcome is None or isinstance(outcome, ValidationError):
        return outcome
    raise outcome


def _check(
    value: Any, schema: dict[str, Any], among_first: int, seconds: float
) -> tuple[Exception | str | None, float]:
    """The outcome and the seconds left.

    The outcome is picklable: an error, a broken reference as text, or None.
    """
    token = _deadline.set(deadline := time.thread_time() + seconds)
    outcome: Exception | str | None
    try:
        outcome = _best_error(value, schema, among_first)
    except Unresolvable as error:
        outcome = str(error.ref)
    except (TooCostlyError, PatternError, RecursionError) as error:
        outcome = error
    except Exception as error:
        outcome = ValueError(f"The schema is broken: {error!r:.200}")
    finally:
        _deadline.reset(token)
    return outcome, deadline - time.thread_time()


def _best_error(value: Any, schema: dict[str, Any], among_first: int) -> ValidationError | None:
    if mixes_patterns_and_unevaluated(schema):
        raise PatternError("`patternProperties` cannot be used with `unevaluatedProperties`")
    # An empty registry resolves local references only; the default one would fetch.
    validator = _bounded(dialect_of(schema))(schema, registry=Registry())
    best = best_match(islice(validator.iter_errors(value), among_first))
    if best is None:
        return None
    kept = {name: getattr(best, name) for name in ("validator", "validator_value", "instance", "schema")}
    return ValidationError(best.message, path=best.absolute_path, **kept)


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
    give_way()
    if time.thread_time() > _deadline.get():
        raise TooCostlyError("checking it against the schema takes too long")


def _matches(pattern: str, text: str) -> bool:
    _check_time()
    return matches(pattern, text)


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
    """`uniqueItems` in linear time. jsonschema's own compares every pair of objects."""
    if wanted and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield ValidationError(f"{value!r} has non-unique elements")


def _hashable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _hashable(member)) for key, member in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list) else (isinstance(value, bool), value)
