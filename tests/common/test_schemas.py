"""No schema, and no value, can hold up the process."""

import asyncio
import json
import os
import signal

import pytest
from referencing.exceptions import Unresolvable

from corral.common.json_schema.scheduling import run_checks
from corral.common.json_schema.usability import flaw_in
from corral.common.json_schema.validation import TooCostlyError, error_in, one_budget
from corral.common.json_schema.worker import give_way, in_worker_if_slow
from corral.common.trust import Caller, acting_as
from tests.fixtures.stack import until

SLOW, NEAR_MISS = "^(?=a)(a|aa)+$", "a" * 60 + "!"  # the look-ahead is beyond RE2
DOUBLING = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(16)}
DOUBLES_AT_EACH_LEVEL, NESTED = {"allOf": [{"items": {"$ref": "#"}}] * 2}, json.loads("[" * 40 + "]" * 40)


def passes(value, schema):
    try:
        return error_in(value, schema) is None
    except TooCostlyError:
        return False


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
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
    with one_budget():
        assert not passes(NESTED, DOUBLES_AT_EACH_LEVEL)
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


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        ("^([a-z]+ ?)*$", "a b", NEAR_MISS),
        ("^(a|aa)+$|!!", NEAR_MISS + "!", NEAR_MISS),
        (r"^(\w|\w\w)+$", "Ärger_٣", "ä" * 60 + "!"),
        (r"^[\w-]\d\s\W$", "é٣\u00a0€", "é٣ é"),
        (r"^[^\W\d]+$", "é", "é٣"),
        (r"\bé", "a é", "aé"),
        (r"^\u00e4{2}[\u00e0-\u00ff]\\w$", r"ääö\w", r"ääo\w"),
        ("^a{,2}$", "aa", "aaa"),
        (r"^(.)\1$", "aa", "ab"),
    ],
)
def test_a_pattern_gives_a_verdict_in_any_script(pattern, good, bad):
    assert [error_in(text, {"pattern": pattern}) is None for text in (good, bad)] == [True, False]


async def test_a_worker_gives_what_a_check_in_place_gives():
    schema = {"properties": {"to": {"items": {"anyOf": [{"pattern": "^(?=a)"}, {"type": "null"}]}}}}
    errors = [error_in({"to": ["a", "b"]}, schema), await run_checks(error_in, {"to": ["a", "b"]}, schema)]

    assert len({(e.json_path, e.message, e.validator, e.instance) for e in errors}) == 1
    assert "not a regular expression" in await run_checks(flaw_in, {"pattern": "("})
    with pytest.raises(Unresolvable):
        await run_checks(error_in, "a", {"allOf": [{"pattern": "(?=a)"}, {"$ref": "#/nowhere"}]})


async def test_a_teams_costly_checks_hold_up_no_other_team():
    def start_as(team, value, schema):
        with acting_as(Caller(team)):
            return asyncio.create_task(run_checks(passes, value, schema))

    noisy = [start_as("noisy", NESTED, DOUBLES_AT_EACH_LEVEL) for _ in range(8)]

    assert await start_as("quiet", "a", {"pattern": "(?=a)"})
    assert not noisy[-1].done()
    for waiting in noisy[1:]:
        waiting.cancel()
    assert await noisy[0] is False


async def test_a_costly_check_runs_in_another_process_which_is_replaced_when_it_dies():
    def process_of_check():
        give_way(next_is_slow=True)
        return in_worker_if_slow(os.getpid)

    worker = await run_checks(process_of_check)
    os.kill(worker, signal.SIGKILL)
    await until(lambda: os.waitid(os.P_PID, worker, os.WEXITED | os.WNOHANG | os.WNOWAIT))

    assert len({os.getpid(), worker, await run_checks(process_of_check)}) == 3
