"""No schema, and no value, can hold up the process."""

import pytest

from corral.common.schemas import flaw_in
from corral.common.validation import TooCostlyError, error_in, one_budget

SLOW, NEAR_MISS = "^(a|aa)+$", "a" * 60 + "!"
DOUBLING = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(16)}


def passes(value, schema):
    try:
        return error_in(value, schema) is None
    except TooCostlyError:
        return False


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        ("^([a-z]+ ?)*$", "a b", NEAR_MISS),
        (SLOW, "aaa", NEAR_MISS),
        (r"^\p{L}{1,255}$", "Ärger", "a1"),
        (r"^(?=.*\d)(?!.* ).{8,}$", "abcdefg1", "abcdefgh"),
        (r"^[\w.-]{3}(-[0-9a-f]{4}){3}$", "a.b-0000-1111-ffff", "a.b"),
    ],
)
def test_patterns_work_and_none_runs_for_ever(pattern, good, bad):
    schema = {"pattern": pattern}

    assert (flaw_in(schema), passes(good, schema), passes(bad, schema)) == ("", True, False)


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"patternProperties": {SLOW: {}}}, {NEAR_MISS: 1}),
        ({"additionalProperties": False, "patternProperties": {SLOW: {}}}, {NEAR_MISS: 1}),
        ({"items": {"$schema": "http://json-schema.org/draft-07/schema#", "pattern": SLOW}}, [NEAR_MISS]),
    ],
)
def test_a_slow_pattern_is_stopped_wherever_it_stands(schema, value):
    with pytest.raises(TooCostlyError):
        error_in(value, schema)


def test_work_that_doubles_with_the_value_is_stopped_and_leaves_no_time_for_the_replys_other_calls():
    value = []
    for _ in range(40):
        value = [value]

    with one_budget():
        assert not passes(value, {"allOf": [{"items": {"$ref": "#"}}] * 2})
        assert not passes("a", {"pattern": "a"})
    assert passes("a", {"pattern": "a"})


def test_keys_by_pattern_and_unique_items_mean_what_they_should():
    keyed = {"patternProperties": {"^x": {"type": "integer"}}, "additionalProperties": False}
    many, unique = [{"n": n} for n in range(5000)], {"uniqueItems": True}

    assert [passes(each, keyed) for each in ({"x1": 1}, {"x1": "a"}, {"y": 1})] == [True, False, False]
    assert [passes(each, unique) for each in (many, [*many, {"n": 1.0}], [1, True])] == [True, False, True]


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"$ref": "#/$defs/0", "$defs": DOUBLING}, "written out"),
        ({"properties": {str(n): {} for n in range(5000)}}, "over 1,000 objects"),
        ({"enum": list(range(30_000))}, "20,000 values"),
        ({"pattern": "((a{1000}){1000}){1000}"}, "its patterns are over"),
        ({"pattern": "(?x)a"}, "no comments"),
        ({"pattern": "("}, "not a regular expression"),
        ({"patternProperties": {}, "unevaluatedProperties": False}, "cannot be used with"),
    ],
)
def test_a_schema_past_a_limit_is_refused(schema, words):
    assert words in flaw_in(schema)
