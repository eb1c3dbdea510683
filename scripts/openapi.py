"""Writes the OpenAPI baseline. With --check, fails if today's API would break a client of the baseline."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

BASELINE = Path(__file__).parents[1] / "contracts/openapi.json"
BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "pattern")
BOUNDS += ("minItems", "maxItems")

Json = dict[str, Any]


class Fact(NamedTuple):
    place: tuple[str, ...]
    """The operation, then `request` or `response`, then the way to a field."""
    kind: str
    value: str = ""


def facts_of_schema(schema: Json, place: tuple[str, ...], document: Json) -> Iterator[Fact]:
    if reference := schema.get("$ref"):
        schema = document["components"]["schemas"][reference.rpartition("/")[2]]
    yield Fact(place, "exists")
    for option in schema.get("anyOf", ()):
        yield from facts_of_schema(option, place, document)
    if "type" in schema:
        yield Fact(place, "may be", schema["type"])
    yield from (Fact(place, "may be", repr(value)) for value in schema.get("enum", ()))
    yield from (Fact(place, "is bound", f"{key} {schema[key]}") for key in BOUNDS if key in schema)
    if "enum" in schema:
        yield Fact(place, "is bound", "to a list of values")
    yield from (Fact(place, "requires", name) for name in schema.get("required", ()))
    members = {
        **schema.get("properties", {}),
        "[]": schema.get("items"),
        "*": schema.get("additionalProperties"),
    }
    for name, member in members.items():
        if isinstance(member, dict):
            yield from facts_of_schema(member, (*place, name), document)


def facts_of(document: Json) -> Iterator[Fact]:
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            request, response = ((f"{method.upper()} {path}", side) for side in ("request", "response"))
            yield Fact(request, "exists")
            for parameter in operation.get("parameters", ()):
                name = f"{parameter['in']} {parameter['name']}"
                yield from facts_of_schema(parameter["schema"], (*request, name), document)
                yield from [Fact(request, "requires", name)] * parameter.get("required", False)
            body = operation.get("requestBody", {})
            yield from [Fact(request, "requires", "a body")] * body.get("required", False)
            parts = {request: body} | {
                (*response, code): each for code, each in operation["responses"].items()
            }
            for place, part in parts.items():
                yield Fact(place, "exists")
                for media_type, content in part.get("content", {}).items():
                    yield from facts_of_schema(content.get("schema", {}), (*place, media_type), document)


def breaks(baseline: Json, today: Json) -> list[str]:
    """The breaking changes. A request must accept all that it did, and a response promise all that it did."""
    old, new = set(facts_of(baseline)), set(facts_of(today))
    kept = {fact.place for fact in old & new}
    must_stay = {"request": ("exists", "may be"), "response": ("exists", "requires")}
    must_not_come = {"request": ("requires", "is bound"), "response": ("may be",)}
    lost = [f for f in old - new if f.kind in must_stay[f.place[1]]]
    come = [f for f in new - old if f.kind in must_not_come[f.place[1]] and f.place in kept]
    return sorted(
        f"{' > '.join(fact.place)}: {change} {fact.kind} {fact.value}".strip()
        for change, facts in (("no longer", lost), ("now", come))
        for fact in facts
    )


def main() -> None:
    from corral.edge.main import build_routes

    today = build_routes().openapi()
    if "--check" not in sys.argv:
        BASELINE.write_text(json.dumps(today, indent=1) + "\n")
    elif found := breaks(json.loads(BASELINE.read_text()), today):
        sys.exit("\n".join(["These changes would break clients of the last release:", *found]))


if __name__ == "__main__":
    main()
