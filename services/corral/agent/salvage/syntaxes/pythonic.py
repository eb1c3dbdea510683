"""Arguments written as in Python: `(city="Oslo", days=2)`."""

from ..literals import read_keywords
from ..names import resolve_tool
from ..shapes import Shape
from .base import Draft, Opening, Parsed, State, state_of


def parse(opening: Opening, start: int) -> Parsed:
    reading = read_keywords(opening.text, start)
    arguments, state = reading.value, state_of(reading, opening.text)
    if any(isinstance(key, int) for key in arguments):
        arguments = _by_name(arguments, opening)
    # `get_forecast(city, days)` is a signature, and `get_forecast(city=home)` is code.
    return Parsed(reading.end, (Draft(opening.name, arguments, state, doubtful=state is State.GARBLED),))


def _by_name(arguments: dict[str | int, object], opening: Opening) -> object:
    """Names the arguments that were given by position, where the schema's order can be trusted."""
    tool = resolve_tool(opening.name, opening.schemas)
    shape = Shape.of(opening.schemas[tool] if tool else {})
    named = {key: value for key, value in arguments.items() if isinstance(key, str)}
    unnamed = [value for key, value in arguments.items() if isinstance(key, int)]
    if len(arguments) == 1 and isinstance(unnamed[0], dict):
        return unnamed[0]
    wanted = [key for key in shape.required or shape.properties if key not in named]
    if len(wanted) == len(unnamed) == 1:
        return {wanted[0]: unnamed[0], **named}
    order = list(shape.properties)[: len(unnamed)]
    # Some servers sort their properties, so two values of one type could be the wrong way round.
    kinds = {shape.member(key).types for key in order}
    others = shape.required if set(order) <= set(shape.required) else shape.properties
    other_kinds = {shape.member(key).types for key in others if key not in order and key not in named}
    distinct = len(kinds) == len(unnamed) and not kinds & other_kinds
    if distinct and not named.keys() & order:
        return dict(zip(order, unnamed, strict=True)) | named
    return list(arguments.items())
