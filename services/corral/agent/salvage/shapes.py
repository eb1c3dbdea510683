"""A forgiving view of a JSON Schema: what a value may look like, with references and unions unfolded."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from corral.common.json_schema.usability import referred_to
from corral.common.json_schema.worker import give_way

_TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
JSON_TYPES = frozenset(_TYPE_NAMES.values())


def json_type(value: object) -> str:
    return next((name for kind, name in _TYPE_NAMES.items() if isinstance(value, kind)), "")


@dataclass(frozen=True)
class Shape:
    """Everything that any branch of a schema allows. Parts that make no sense are left out."""

    parts: tuple[Mapping[str, Any], ...]
    root: object
    types: frozenset[str]
    """Empty when any type will do."""
    choices: tuple[Any, ...]
    properties: Mapping[str, list[object]]
    required: tuple[str, ...]
    """What an object needs whichever branch it takes."""

    @staticmethod
    def of(schema: object) -> "Shape":
        return _shape([schema], schema)

    def member(self, key: str) -> "Shape":
        return _shape(self.properties.get(key) or self._all("additionalProperties"), self.root)

    def item(self) -> "Shape":
        return _shape(self._all("items") + _listed(self._all("prefixItems")), self.root)

    def allows(self, kind: str) -> bool:
        return not self.types or kind in self.types or (kind == "integer" and "number" in self.types)

    def allows_null(self) -> bool:
        """A list of choices that lacks null forbids it, whatever the type beside it says."""
        null_typed = [p for p in self.parts if "null" in (p.get("type"), *_listed([p.get("type")]))]
        return not self.types or None in self.choices or any("enum" not in part for part in null_typed)

    def takes_other_keys(self) -> bool:
        stated = self._all("additionalProperties") + self._all("patternProperties")
        return any(rule is not False for rule in stated) or not (self.properties or stated)

    def _all(self, keyword: str) -> list[Any]:
        return [part[keyword] for part in self.parts if keyword in part]


def _shape(schemas: list[object], root: object) -> Shape:
    give_way()
    parts = tuple(_unfold(schemas, root, ("allOf", "anyOf", "oneOf")))
    choices = _listed([part.get("enum") for part in parts]) + [p["const"] for p in parts if "const" in p]
    properties: dict[str, list[object]] = {}
    for part in parts:
        if isinstance(declared := part.get("properties"), Mapping):
            for key, schema in declared.items():
                properties.setdefault(str(key), []).append(schema)
    stated = [part.get("type") for part in parts]
    types = {name for name in stated + _listed(stated) if isinstance(name, str)} & JSON_TYPES
    types |= {json_type(choice) for choice in choices}
    certain = _unfold(schemas, root, ("allOf",)) if len(schemas) == 1 else ()
    required = tuple(key for key in _listed([p.get("required") for p in certain]) if isinstance(key, str))
    return Shape(parts, root, frozenset(types), tuple(choices), properties, required)


def _listed(values: list[Any]) -> list[Any]:
    return [item for value in values if isinstance(value, list) for item in value]


def _unfold(schemas: list[object], root: object, unions: tuple[str, ...]) -> Iterator[Mapping[str, Any]]:
    waiting = schemas[::-1]
    seen: set[int] = set()
    while waiting:
        schema = waiting.pop()
        if isinstance(schema, Mapping) and id(schema) not in seen:
            seen.add(id(schema))
            yield schema
            waiting += _listed([schema.get(union) for union in unions])[::-1]
            waiting.append(referred_to(schema.get("$ref"), root))
