"""How well a value fits a tool's parameter."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from corral.agent.records import Call, Tool
from corral.agent.turn.guided.values import Value, mentions
from corral.agent.turn.guided.wording import shared
from corral.common.ranking import terms

NAMED, SHAPED, LOOSE = 3, 2, 1
"""A value fits by its label, by its shape, or merely by its type."""

_KEY_WORDS = frozenset(terms("id number code key ref reference sku isbn uuid hash tag serial email no"))
_VAGUE = frozenset(
    terms(
        "id number code key ref reference no name title query"
        " get find search look lookup list check info details"
    )
)
_COMPOSED = frozenset(
    terms(
        "text body message content note comment description summary subject reason prompt question expression"
        " formula command script sql pattern regex date time timezone zone timestamp url uri path file folder"
        " directory currency unit language locale"
    )
)
_PLACES = frozenset(terms("path file filename folder directory url uri"))
_CALENDAR = frozenset(terms("day month weekday"))
_FORM = re.compile(r"\b(?:format|ISO|IANA|YYYY|syntax|JSON)\b")
_EXAMPLE = re.compile(r"\b[A-Za-z]+[-_]?\d[\w-]*")
_COUNT = re.compile(r"(?:^|_)(?:number|no)_of_|^num_")


@dataclass(frozen=True)
class Parameter:
    name: str
    schema: dict[str, Any]
    required: bool
    takes_email: bool
    patterns: frozenset[str]
    """Of the codes that its description gives as examples, or that it has been seen to take."""
    topics: frozenset[str]
    """What it is about: by its name, or by its tool's where it is called just `id` or `name`."""

    @property
    def kind(self) -> str:
        kind = self.schema.get("type")
        return kind if isinstance(kind, str) else ""

    @property
    def is_key(self) -> bool:
        """It names one record exactly, so no value can be made up for it."""
        words = terms(self.name)
        return self.takes_email or (bool(words) and words[-1] in _KEY_WORDS and not _COUNT.search(self.name))

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("integer", "number")

    @property
    def is_decisive(self) -> bool:
        """When a call fails, it is likelier to blame than an amount is."""
        return self.is_key or not self.is_numeric

    @property
    def is_composed(self) -> bool:
        """Its value is written anew, like a message, or in a set form, like a date or a time zone."""
        has_form = (
            "format" in self.schema
            or "pattern" in self.schema
            or _FORM.search(self.schema.get("description", ""))
        )
        return bool(has_form or _COMPOSED & set(terms(self.name)))

    @property
    def is_a_place(self) -> bool:
        """A path or an address, which a small model would make up."""
        return self.kind == "string" and bool(_PLACES.intersection(terms(self.name)[-1:]))

    @property
    def is_an_address(self) -> bool:
        return self.name.lower().endswith(("url", "uri"))

    @property
    def takes_a_name(self) -> bool:
        return self.name.lower().endswith(("name", "title"))

    def can_hold(self, value: Value) -> bool:
        return not self.is_numeric or (
            value.shape == "number" and (self.kind != "integer" or "." not in value.text)
        )

    def typed(self, value: Value) -> Any:
        if not self.is_numeric:
            return value.text
        return float(value.text) if "." in value.text else int(value.text)

    def is_named_by(self, value: Value) -> bool:
        is_same_key = (
            value.keyed and value.label == set(terms(self.name)) and not value.label <= {"id", "name"}
        )
        return is_same_key or bool(shared(self.topics, value.label))

    def choices_in(self, text: str) -> list[Any]:
        said = set(terms(text))
        return [
            choice
            for choice in self.schema["enum"]
            if mentions(text, choice) or set() < set(terms(str(choice))) <= said
        ]


def parameters_of(tool: Tool, worked: Sequence[Call] = ()) -> list[Parameter]:
    required = tool.parameters.get("required") or ()
    return [
        Parameter(
            name,
            _without_null(schema),
            name in required,
            "email" in terms(name) or (name in ("to", "recipient", "address") and "mail" in tool.name),
            frozenset(
                pattern_of(text)
                for text in (
                    *_EXAMPLE.findall(f"{tool.description} {schema.get('description', '')}"),
                    *(str(call.arguments.get(name)) for call in worked),
                )
                if _EXAMPLE.fullmatch(text)
            ),
            frozenset(set(terms(name)) - _VAGUE or set(terms(tool.name)) - _VAGUE),
        )
        for name, schema in (tool.parameters.get("properties") or {}).items()
        if isinstance(schema, dict)
    ]


def pattern_of(code: str) -> str:
    return re.sub(r"\d+", "0", code)


def _without_null(schema: dict[str, Any]) -> dict[str, Any]:
    others = [
        each for each in schema.get("anyOf", ()) if isinstance(each, dict) and each.get("type") != "null"
    ]
    return others[0] if len(others) == 1 else schema


def fit(parameter: Parameter, value: Value, *, from_result: bool) -> int:
    if not parameter.can_hold(value):
        return 0
    named = parameter.is_named_by(value)
    if parameter.is_key:
        return _fit_as_key(parameter, value, named, from_result=from_result)
    if parameter.is_numeric:
        return NAMED if named else 0 if from_result else SHAPED
    if parameter.is_composed and from_result and not named:
        return 0
    if not from_result and value.shape == "name" and parameter.topics & _CALENDAR:
        return 0
    if (
        named
        and (value.keyed or value.shape != "number")
        and not (parameter.takes_a_name and value.shape == "code")
    ):
        return NAMED
    is_loose = value.shape == "words" or (value.shape == "code" and not parameter.takes_a_name)
    return LOOSE * (value.shape == "name" or (is_loose and not value.keyed))


def _fit_as_key(parameter: Parameter, value: Value, named: bool, *, from_result: bool) -> int:
    if value.spelt:
        return 0
    if parameter.takes_email or "@" in value.text:
        return NAMED * (parameter.takes_email and "@" in value.text)
    if value.shape not in ("code", "number"):
        return NAMED if named and value.label & _KEY_WORDS else LOOSE * named
    if named or pattern_of(value.text) in parameter.patterns:
        return NAMED
    if not from_result:
        is_likely = value.shape == "code" or parameter.is_numeric
        return SHAPED if is_likely and not parameter.patterns else LOOSE
    if value.label & _KEY_WORDS and value.label <= _VAGUE:  # a bare `id`, which does not say of what
        return NAMED
    if _EXAMPLE.fullmatch(value.text) and not parameter.patterns:
        return SHAPED
    return LOOSE * (value.text.isalpha() and not parameter.patterns)
