"""Holds a call's freely written arguments against the texts that they should come from."""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any

from corral.agent.turn.values import codes_in, mentions, names_in, numbers_in, quotations_in, written_numbers
from corral.text.ranking import terms

_WORDS_OF_A_COMPOSITION = 4


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from leaves(each)
    else:
        yield value


def is_stated(value: Any, sources: str) -> bool:
    """Whether any part of the value comes from the sources. A switch cannot be told, and passes."""
    return any(_is_stated(leaf, sources) for leaf in leaves(value))


def _is_stated(value: Any, sources: str) -> bool:
    if isinstance(value, bool):
        return True
    if isinstance(value, int | float):
        return any(abs(value) in (each, each / 100) for each in numbers_in(sources))
    return value is not None and (mentions(sources, value) or bool(set(terms(value)) & set(terms(sources))))


def is_composition(value: Any) -> bool:
    """Text of the model's own, such as a message, which no source could hold."""
    return isinstance(value, str) and len(value.split()) >= _WORDS_OF_A_COMPOSITION


def cut_amount(value: Any, request: str) -> str:
    """The request's number that the value is only a piece of, as 250 is of 1,250."""
    if isinstance(value, bool) or not isinstance(value, int | float) or is_stated(value, request):
        return ""
    return next((each for each in written_numbers(request) if mentions(each, abs(value))), "")


def may_be_stated(name: str, schema: dict[str, Any], request: str, *, any_text: bool) -> bool:
    """Whether the request has anything that this optional parameter could take.

    Without `any_text`, a text must be a code, a name or a quotation, or the request must speak of it.
    """
    if "enum" in schema:
        return is_stated(schema["enum"], request)
    if schema.get("type") in ("integer", "number"):
        return bool(numbers_in(request))
    has_values = codes_in(request) or names_in(request) or quotations_in(request)
    return any_text or schema.get("type") == "boolean" or bool(has_values) or is_stated(name, request)


def without_made_up_folders(value: Any, sources: str) -> Any:
    """A model that is told of `invoices` writes /home/user/invoices."""
    if isinstance(value, list):
        return [without_made_up_folders(each, sources) for each in value]
    if not isinstance(value, str) or not re.fullmatch(r"~?(?:/[^/\s]+)+/?", value) or value in sources:
        return value
    parts = value.strip("~/").split("/")
    paths = [PurePosixPath(code) for code in codes_in(sources) if code.startswith("/")]
    if any(PurePosixPath(value).is_relative_to(path.parent if path.suffix else path) for path in paths):
        return value
    words = re.sub(r"(?<!\S)/\S+", "", sources)
    stated = list(takewhile(lambda part: mentions(words, part), reversed(parts)))
    return "/".join(reversed(stated)) or value
