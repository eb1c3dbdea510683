"""Turns a name and arguments into a call that may run, or into one sentence that tells the model why not."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from corral.common.json_schema.validation import TooCostlyError, error_in

from .coerce import TooDeep, coerce
from .envelopes import ARGUMENT_KEYS, NAME_KEYS
from .literals import MAX_DEPTH, decode
from .names import resolve_tool
from .results import Problem, SalvagedCall, Schemas
from .shapes import Shape

_MAX_LISTED = 20
_MAX_QUOTED = 80
_IN_WORDS = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
}


def check_call(name: str, arguments: object, schemas: Schemas) -> SalvagedCall | Problem:
    """Resolves the name, then coerces and validates the arguments.

    What is broken or remote in a schema is not enforced, and nothing is fetched.
    """
    tool = resolve_tool(name, schemas)
    if tool is None:
        return unknown_tool(name, schemas)
    shape = Shape.of(schemas[tool])
    unwrapped = _unwrapped(arguments, tool, shape)
    if not isinstance(unwrapped, dict):
        names = f" with the keys {_listing(shape.properties)}" if shape.properties else ""
        return Problem("bad_arguments", tool, f"The arguments of {tool} must be one JSON object{names}.")
    try:
        coerced = coerce(unwrapped, shape)
    except TooDeep:
        return Problem("bad_arguments", tool, f"The arguments of {tool} nest more than {MAX_DEPTH} levels.")
    if not isinstance(coerced, dict):
        coerced = unwrapped
    fault = _wrong_keys(coerced, shape) or _wrong_value(coerced, shape, schemas[tool])
    return Problem("bad_arguments", tool, f"In {tool}, {fault}.") if fault else SalvagedCall(tool, coerced)


def unknown_tool(name: str, schemas: Schemas) -> Problem:
    name = _shortened(name)
    advice = f"the tools are {_listing(schemas)}" if schemas else "answer without one"
    return Problem("unknown_tool", name, f'There is no tool named "{name}"; {advice}.')


def _unwrapped(arguments: object, tool: str, shape: Shape) -> object:
    """Takes off what models put around their arguments: a string, a list or a second envelope."""
    for _ in range(4):
        if isinstance(arguments, str):
            arguments = decode(arguments) if arguments.strip() else None
        elif isinstance(arguments, list) and len(arguments) <= 1:
            arguments = arguments[0] if arguments else None
        elif isinstance(arguments, Mapping) and (key := _envelope_key(arguments, tool, shape)):
            arguments = arguments[key]
    return {} if arguments is None else dict(arguments) if isinstance(arguments, Mapping) else arguments


def _envelope_key(arguments: Mapping[Any, Any], tool: str, shape: Shape) -> str | None:
    for key in (*ARGUMENT_KEYS, tool):
        if key in arguments and key not in shape.properties:
            others = [(name, value) for name, value in arguments.items() if name != key]
            if not others and not shape.properties and arguments[key]:
                return None  # a free-form tool may really take this key
            if all(
                name in (*NAME_KEYS, "type") and (value == "function" or resolve_tool(str(value), [tool]))
                for name, value in others
            ):
                return key
    return None


def _wrong_keys(arguments: dict[str, Any], shape: Shape) -> str | None:
    if missing := [key for key in shape.required if key not in arguments]:
        wanted = _listing(f'"{key}" ({_expected(shape.member(key))})' for key in missing)
        return f"the required {'argument' if len(missing) == 1 else 'arguments'} {wanted} must be given"
    # A server would ignore an invented `mode="append"`, and do what the model did not mean.
    if not shape.takes_other_keys() and (extra := [key for key in arguments if key not in shape.properties]):
        known = f"the arguments are {_listing(shape.properties)}" if shape.properties else "it takes none"
        return f'there is no argument "{_shortened(str(extra[0]))}"; {known}'
    return None


def _wrong_value(arguments: dict[str, Any], shape: Shape, schema: Mapping[str, Any]) -> str | None:
    try:
        error = error_in(arguments, schema, among_first=1)
    except TooCostlyError as cause:
        return f"a value is refused, since {cause}"
    except Exception:  # a broken schema fails in any way; its server is then left to judge
        return None
    if error is None:
        return None
    path = ""
    for step in error.absolute_path:
        shape = shape.item() if isinstance(step, int) else shape.member(step)
        path += f"[{step}]" if isinstance(step, int) else f".{step}"
    subject = f'"{_shortened(path.removeprefix("."))}"' if path else "the arguments"
    if error.validator in ("type", "enum", "const", "anyOf", "oneOf") and path:
        return f"{subject} must be {_expected(shape)}, not {_quoted(error.instance)}"
    if error.validator == "required" and isinstance(error.validator_value, list):
        return f"{subject} must include {_listing(error.validator_value)}"
    return f"{subject} must satisfy {error.validator}: {_quoted(error.validator_value)}"


def _expected(shape: Shape) -> str:
    if shape.choices:
        return f"one of {_listing(_quoted(choice) for choice in shape.choices)}"
    kinds = " or ".join(words for kind, words in _IN_WORDS.items() if kind in shape.types) or "a value"
    return f"{kinds} with the keys {_listing(shape.properties)}" if shape.properties else kinds


def _listing(names: Iterable[object]) -> str:
    listed = [str(name) for name in names]
    more = f" and {len(listed) - _MAX_LISTED} more" if len(listed) > _MAX_LISTED else ""
    return ", ".join(listed[:_MAX_LISTED]) + more


def _quoted(value: object) -> str:
    return _shortened(json.dumps(value, ensure_ascii=False, default=str))


def _shortened(text: str) -> str:
    return " ".join(text[:_MAX_QUOTED].split()) + ("..." if len(text) > _MAX_QUOTED else "")
