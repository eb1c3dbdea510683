import json

import pytest

from corral.broker.schemas import check_arguments, schemas_of
from corral.broker.tools import ToolError

ORDER = {
    "type": "object",
    "$defs": {"Count": {"type": "integer", "minimum": 1, "maximum": 9, "title": "Count"}},
    "properties": {
        "count": {"$ref": "#/$defs/Count", "description": "How many."},
        "note": {"anyOf": [{"type": "string", "maxLength": 3}, {"type": "null"}], "default": None},
        "kind": {"const": "rush"},
    },
    "required": ["count"],
    "additionalProperties": False,
}


def test_references_are_inlined_and_limits_move_into_the_description():
    assert schemas_of(ORDER).shown == {
        "type": "object",
        "properties": {
            "count": {"type": "integer", "description": "How many. (at least 1, at most 9)"},
            "note": {"type": "string", "description": "(at most 3 characters)"},
            "kind": {"enum": ["rush"]},
        },
        "required": ["count"],
    }


@pytest.mark.parametrize(
    ("arguments", "words"),
    [({"count": 10}, "count: 10 is greater"), ({"count": 1, "x": 1}, "'x' was unexpected"), ({}, "required")],
)
def test_arguments_are_checked_against_the_original(arguments, words):
    check_arguments(ORDER, {"count": 9, "note": None})
    with pytest.raises(ToolError, match=words):
        check_arguments(ORDER, arguments)


def test_references_that_loop_or_double_stay_small():
    def pair(name):
        return {"type": "object", "properties": {side: {"$ref": name} for side in "ab"}}

    doubling = {"$ref": "#/$defs/0", "$defs": {str(n): pair(f"#/$defs/{n + 1}") for n in range(60)}}

    for schema in (pair("#"), doubling):
        shown = json.dumps(schemas_of(schema).shown)
        assert "$ref" not in shown
        assert len(shown) < 30_000


def test_a_broken_schema_is_checked_by_its_sound_parts():
    schema = {"properties": {"a": {"type": "integer", "required": True}, "b": {"$ref": "other.json"}}}

    check_arguments(schema, {"a": 1, "b": 1})
    with pytest.raises(ToolError, match="not of type 'integer'"):
        check_arguments(schema, {"a": "x"})


@pytest.mark.parametrize("keyword", ["oneOf", "anyOf"])
def test_alternatives_at_the_top_show_their_parameters(keyword):
    def by(kind, **properties):
        properties = {"by": {"const": kind}, **properties}
        return {"type": "object", "properties": properties, "required": list(properties)}

    options = [by("id", id={"type": "integer"}), by("name", name={"type": "string"}, id={"type": "string"})]
    schema = {"type": "object", "properties": {"limit": {"type": "integer"}}, keyword: options}

    assert schemas_of(schema).shown == {
        "type": "object",
        "properties": {
            "by": {"enum": ["id", "name"]},
            "id": {"anyOf": [{"type": "integer"}, {"type": "string"}]},
            "name": {"type": "string"},
            "limit": {"type": "integer"},
        },
        "required": ["by", "id"],
    }
    with pytest.raises(ToolError):
        check_arguments(schema, {"by": "name", "id": 1})
