import pytest

from corral.agent.salvage import SalvagedCall, check_call, salvage

TEXT = {"type": "string"}


@pytest.mark.parametrize(
    ("due", "given", "kept"),
    [
        ({"type": ["string", "null"]}, None, True),
        ({"anyOf": [{"enum": ["today"]}, {"type": "null"}]}, None, True),
        ({"enum": ["today", None]}, None, True),
        ({}, None, True),
        ({"type": ["integer", "null"]}, "null", True),
        ({"type": ["integer", "null"]}, "", False),
        ({"type": ["string", "null"], "enum": ["today"]}, None, False),
        (TEXT, None, False),
    ],
)
def test_a_null_is_kept_where_the_schema_allows_it(due, given, kept):
    schemas = {"update": {"properties": {"id": {"type": "integer"}, "due": due}, "required": ["id"]}}

    call = check_call("update", {"id": 7, "due": given}, schemas)

    assert call == SalvagedCall("update", {"id": 7, "due": None} if kept else {"id": 7})


@pytest.mark.parametrize(
    ("properties", "required", "is_clear"),
    [
        ({"lang": TEXT, "path": TEXT}, ["path"], True),
        ({"path": TEXT, "lines": {"type": "integer"}}, [], True),
        ({"lang": TEXT, "path": TEXT}, [], False),
        ({"lang": TEXT, "path": TEXT}, ["lang", "path"], False),
        ({}, [], False),
    ],
)
@pytest.mark.parametrize("text", ["get_page('/help')", "`get_page('/help')`"])
def test_a_positional_argument_is_a_call_or_a_correction(text, properties, required, is_clear):
    found = salvage(text, {"get_page": {"properties": properties, "required": required}})

    assert (found.calls, len(found.problems)) == (
        ((SalvagedCall("get_page", {"path": "/help"}),), 0) if is_clear else ((), 1)
    )
