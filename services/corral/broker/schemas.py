"""A tool's schema in two forms: simplified for the model to read, and whole for checking arguments."""

import json
from functools import lru_cache
from typing import Any, NamedTuple

from jsonschema import ValidationError
from referencing.exceptions import Unresolvable

from corral.broker.tools import Arguments, ToolError
from corral.common.json_schema.usability import flaw_in, referred_to
from corral.common.json_schema.validation import TooCostlyError, error_in
from corral.common.jsontext import to_json

Schema = dict[str, Any]

_MOST_NODES, _MOST_DEPTH = 500, 12
_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_PLAIN = {"type", "description", "enum"}
# Ollama drops these keywords before the model sees the schema.
_LIMITS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "a multiple of {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
    "format": "format {}",
    "pattern": "format /{}/",
    "default": "default {}",
}


class Schemas(NamedTuple):
    shown: Schema
    checked: Schema


def schemas_of(original: Schema) -> Schemas:
    return _schemas_of(to_json(original))


@lru_cache(maxsize=2048)
def _schemas_of(text: str) -> Schemas:
    """Both forms of a schema. A broken one would refuse every call, so its simplified form checks instead."""
    original = json.loads(text)
    shown = fit_for_model(original)
    return Schemas(shown, shown if flaw_in(original) else original)


def fit_for_model(original: Schema) -> Schema:
    shown = {"type": "object", "properties": {}} | _as_one_object(_Simplifier(original).fit(original, ()))
    shown.pop("description", None)
    return shown


def check_arguments(schema: Schema, arguments: Arguments) -> None:
    try:
        problem = _error_in(arguments, schemas_of(schema))
    except TooCostlyError as error:
        raise ToolError(f"Invalid arguments: {error}.") from error
    if problem:
        where = ".".join(map(str, problem.absolute_path))
        raise ToolError(f"Invalid arguments: {f'{where}: ' if where else ''}{problem.message[:300]}.")


def _error_in(arguments: Arguments, schemas: Schemas) -> ValidationError | None:
    try:
        return error_in(arguments, schemas.checked)
    except (Unresolvable, RecursionError):
        return error_in(arguments, schemas.shown)


class _Simplifier:
    """Simplifies a schema to the keywords that Ollama passes on to the model."""

    def __init__(self, root: Schema) -> None:
        self._root, self._nodes_left = root, _MOST_NODES  # references can double a schema at each level

    def fit(self, node: Any, within: tuple[str, ...]) -> Schema:
        """`within` has one entry for each enclosing level: its `$ref`, or "" if it had none."""
        self._nodes_left -= 1
        if not isinstance(node, dict) or len(within) > _MOST_DEPTH or self._nodes_left < 0:
            return {}
        own = self._own_keywords(node, (*within, ""))
        inherited = [self.fit(part, (*within, "")) for part in _list_at(node, "allOf")]
        if isinstance(reference := node.get("$ref"), str):
            is_cycle, target = reference in within, referred_to(reference, self._root)
            inherited.append({"type": "object"} if is_cycle else self.fit(target, (*within, reference)))
        options = [
            self.fit(each, (*within, "")) for each in _list_at(node, "anyOf") or _list_at(node, "oneOf")
        ]
        # "Or null" tells a model nothing that an optional parameter does not.
        options = [each for each in options if each.get("type") != "null"]
        if len(options) == 1:
            inherited += options
        elif options:
            own["anyOf"] = options
        return _merged([*inherited, own])

    def _own_keywords(self, node: Schema, within: tuple[str, ...]) -> Schema:
        fitted: Schema = {}
        written = _list_at(node, "type") or [node.get("type")]
        if kinds := [kind for kind in written if kind in _TYPES and (kind != "null" or len(written) == 1)]:
            fitted["type"] = kinds[0] if len(kinds) == 1 else kinds
        if description := _described(node):
            fitted["description"] = description
        if choices := [node["const"]] if "const" in node else _list_at(node, "enum"):
            fitted["enum"] = choices
        if "items" in node:
            fitted["items"] = self.fit(node["items"], within)
        if isinstance(properties := node.get("properties"), dict):
            fitted["properties"] = {name: self.fit(each, within) for name, each in properties.items()}
        if required := [name for name in _list_at(node, "required") if isinstance(name, str)]:
            fitted["required"] = required
        return fitted


def _as_one_object(fitted: Schema) -> Schema:
    """Ollama reads only `properties` at a schema's top, so those of its alternatives move there."""
    own = {key: value for key, value in fitted.items() if key != "anyOf"}
    options = [_as_one_object(each) for each in fitted.get("anyOf", ())]
    forms: dict[str, list[Schema]] = {}
    for option in options:
        for name, form in option.get("properties", {}).items():
            forms.setdefault(name, []).append(form)
    if not forms:
        return own
    properties, common = {name: _any_of(each) for name, each in forms.items()}, own.get("properties", {})
    required = [name for name in forms if all(name in option.get("required", ()) for option in options)]
    merged = _merged([{"properties": properties} | ({"required": required} if required else {}), own])
    merged["properties"] |= {name: properties[name] | common[name] for name in forms if name in common}
    return merged


def _any_of(forms: list[Schema]) -> Schema:
    """One parameter, as several alternatives declare it."""
    first, *others = distinct = list({to_json(form): form for form in forms}.values())
    if not all(form.get("type") == first.get("type") and form.keys() <= _PLAIN for form in distinct):
        return {"anyOf": distinct} if others else first
    merged = {key: value for form in reversed(distinct) for key, value in form.items() if key != "enum"}
    if all("enum" in form for form in distinct):
        merged["enum"] = list({to_json(value): value for form in distinct for value in form["enum"]}.values())
    return merged


def _list_at(node: Schema, key: str) -> list[Any]:
    return value if isinstance(value := node.get(key), list) else []


def _described(node: Schema) -> str:
    limits = ", ".join(
        words.format(value if isinstance(value, str) else json.dumps(value))
        for key, words in _LIMITS.items()
        if (value := node.get(key)) not in (None, "", [], {})
    )
    return f"{node.get('description') or ''} {f'({limits})' if limits else ''}".strip()


def _merged(parts: list[Schema]) -> Schema:
    merged: Schema = {key: value for part in parts for key, value in part.items()}
    if "description" in merged:
        merged["description"] = " ".join(p["description"] for p in reversed(parts) if "description" in p)
    if "properties" in merged:
        merged["properties"] = {name: each for p in parts for name, each in p.get("properties", {}).items()}
    if "required" in merged:
        merged["required"] = list(dict.fromkeys(name for p in parts for name in p.get("required", ())))
    return merged
