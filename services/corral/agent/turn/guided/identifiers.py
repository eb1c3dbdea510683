"""The arguments that name one record exactly. No value can be composed for them, so they are bound."""

import re
from collections.abc import Sequence
from typing import Any

from corral.agent.state.records import Tool
from corral.agent.turn.guided.job import Job
from corral.agent.turn.guided.parameters import (
    IDENTIFIER_SUFFIXES,
    first_text,
    identifiers_of,
    only_parameter,
    required,
)
from corral.agent.turn.result_text import fields_in, is_structured
from corral.agent.turn.state import Pair
from corral.agent.turn.stated import is_stated, leaves
from corral.agent.turn.values import codes_in, mentions, names_in, numbers_in
from corral.text.ranking import terms

STATUS_CODE = re.compile(r"\b[45]\d\d\b|\bE[A-Z_]{3,}\b")  # such as 404 and ENOENT
_EXAMPLE = re.compile(r"\b(?:like|such as|e\.g\.|for example|z\. ?B\.),? \S+")
_LETTERED = re.compile(r"\b[A-Za-z]{1,20}-?\d[\w-]*")  # the digits of PX-4821 are no amount
_MOST_CHOICES = 50


def can_be_filled(job: Job, tool: Tool) -> bool:
    return has_amounts_and_choices(job, tool) and is_callable(job, tool)


def has_amounts_and_choices(job: Job, tool: Tool) -> bool:
    for name, schema in required(tool).items():
        if name in identifiers_of(tool):
            continue
        if "enum" in schema and not is_stated(schema["enum"], job.sources):
            return False
        if schema.get("type") in ("integer", "number") and not numbers_in(_LETTERED.sub(" ", job.sources)):
            return False
    return True


def is_callable(job: Job, tool: Tool) -> bool:
    return all(candidates(job, tool, name) for name in identifiers_of(tool))


def candidates(job: Job, tool: Tool, name: str) -> list[Any]:
    """The values at hand for an identifier, less those that this tool was already called with."""
    keyed = values_for(job, tool, name)
    # A look-up's error may say what to use. Nothing is changed on the word of an error.
    reads = tool.read_only or job.reads.get(tool.name)
    advised = [code for pair in job.calls_of(tool)[-1:] if reads for code in codes_advised(pair)]
    prose = [result.text for _, result in job.found if not is_structured(result.text)]
    # A number under another key, such as `Minutes: 95`, is something else.
    claimed = {each for text in prose for _, value in fields_in(text) for each in codes_in(value)}
    written = [code for text in prose for code in codes_in(text) if not (code.isdigit() and code in claimed)]
    used = [str(value) for call, _ in job.found for value in call.arguments.values()]
    asked_for = [code for code in codes_in(job.request) if not (keyed and code in used)]
    loose = [] if keyed else [*advised, *written]
    remembered = [] if job.made or asked_for else _remembered(job)
    return untried(job, tool, name, [*keyed, *asked_for, *loose, *remembered])


def codes_advised(failure: Pair) -> list[str]:
    """A lone word in capitals, such as API, is no advice. Nor is a list of codes, to a call that gave one."""
    call, result = failure
    given = [str(value) for value in leaves(call.arguments)]
    codes = [
        code
        for code in codes_in(_EXAMPLE.sub("", STATUS_CODE.sub("", result.text)))
        if code not in (call.name, *given)
    ]
    if len(codes) > 2 and any(map(codes_in, given)):
        return []
    return codes if sum(map(str.isalpha, codes)) > 1 else [code for code in codes if not code.isalpha()]


def _remembered(job: Job) -> list[Any]:
    return codes_in(job.background[-2000:].removeprefix(job.turn.system))[::-1]


def _values_under(job: Job, name: str) -> list[Any]:
    """What the results have under a key like this name, the newest first."""
    if not (wanted := set(terms(name))):
        return []
    fields = [(set(terms(key)), v) for _, r in reversed(job.found) for key, v in fields_in(r.text)]
    fields = [(key, value) for key, value in fields if not isinstance(value, bool)]
    same = [value for key, value in fields if key == wanted]
    bare = [
        v for key, v in fields if (key <= wanted or wanted <= key) and (key or wanted) & IDENTIFIER_SUFFIXES
    ]
    stems = wanted - IDENTIFIER_SUFFIXES - {"name"}
    akin = [
        v for key, v in fields if any(_begins_alike(a, b) for a in key for b in stems) and len(str(v)) <= 60
    ]
    return same or bare or akin


def values_for(job: Job, tool: Tool, name: str) -> list[Any]:
    """Under a key like its name, or like the tool's: `Vendor` is for `vendor_details(company)`."""
    if (values := _values_under(job, name)) or name != only_parameter(tool):
        return values
    fields = ((set(terms(key)), v) for _, result in reversed(job.found) for key, v in fields_in(result.text))
    return [value for key, value in fields if key and key <= set(terms(tool.name)) and isinstance(value, str)]


def _begins_alike(one: str, other: str) -> bool:
    """As `host` and `hostname` do."""
    return one == other or (
        min(len(one), len(other)) >= 4 and (one.startswith(other) or other.startswith(one))
    )


def new_values(job: Job) -> list[str]:
    """The names and codes that results have added to the request, the newest first."""
    values = []
    for _, result in reversed(job.found):
        keyed = [v for _, v in fields_in(result.text) if isinstance(v, str) and len(v) <= 60]
        values += (
            keyed if is_structured(result.text) else [*keyed, *names_in(result.text), *codes_in(result.text)]
        )
    return [
        v for v in dict.fromkeys(values) if not mentions(job.request, v) and not v.replace(".", "").isdigit()
    ]


def untried(job: Job, tool: Tool, name: str, values: Sequence[Any]) -> list[Any]:
    """As the parameter's type."""
    tried = {str(call.arguments.get(name)).casefold() for call, _ in job.calls_of(tool)}
    texts = [text for text in dict.fromkeys(map(str, values)) if text.casefold() not in tried]
    if tool.parameters.get("properties", {}).get(name, {}).get("type") == "integer":
        return [int(text) for text in texts if text.isdecimal() and len(text) < 20][:_MOST_CHOICES]
    return texts[:_MOST_CHOICES]


def only_value_found(job: Job, tool: Tool) -> list[Any]:
    """The value for its first text, if the results have just one under such a key."""
    values = list(dict.fromkeys(values_for(job, tool, first_text(tool))))
    return values if len(values) == 1 else []
