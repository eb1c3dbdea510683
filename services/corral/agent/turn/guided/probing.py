"""Finds which read-only tool knows a code or a name of the request, by trying it on each."""

from collections.abc import Iterator, Sequence

from corral.agent.state.records import Call, Tool
from corral.agent.turn.guided import prompts
from corral.agent.turn.guided.choosing import ranked
from corral.agent.turn.guided.dead_ends import advice_in, gives_something, is_referral
from corral.agent.turn.guided.identifiers import codes_advised, untried
from corral.agent.turn.guided.job import Job
from corral.agent.turn.guided.parameters import (
    identifiers_of,
    is_search,
    only_parameter,
    required,
    takes_one_name,
)
from corral.agent.turn.guided.reading import read_again
from corral.agent.turn.state import Pair
from corral.agent.turn.stated import is_composition, is_stated, leaves
from corral.agent.turn.values import codes_in, mentions, names_in, quotations_in, record_codes_in

_MOST_PROBES = 30
_LIKELY_PROBES = 3
_MOST_SUBJECTS = 3
_MOST_SECOND_TRIES = 2
_TOOLS_BEFORE_THE_NEXT_SUBJECT = 8


def look_up_names(job: Job) -> bool:
    """The record of a name in the request may hold the identifier that a writing call needs."""
    names = [name for name in names_in(job.request) if not job.request.startswith(name)]  # "Cancel Nadia"
    return not job.found and _probe(job, [*names, *quotations_in(job.request)])


def find_subject(job: Job) -> bool:
    """Tries what the request is about on other look-ups, unless a result is about it already.

    True if there is now something to answer from.
    """
    subjects, codes = _subjects(job), record_codes_in(job.request)
    earlier, made = job.found, len(job.made)
    if not earlier:
        guesses = [*codes, *_taken(job), *subjects, *codes_in(job.request)]
        return _probe(job, guesses) or _follow_advice(job, job.made[made:])
    is_on_subject = not subjects or any(_is_known(job, each) for each in subjects)
    if not is_on_subject and _probe(job, subjects):
        # The earlier results are about something else, unless they only took a translation of the name.
        job.dead_ends |= {call.id for call, _ in earlier if codes or _is_a_guess(job, call)}
    return True


def _subjects(job: Job) -> list[str]:
    """The request's codes, or its quotations and names. The model is asked only for a name in lower case."""
    if named := record_codes_in(job.request) or [*quotations_in(job.request), *names_in(job.request)]:
        return named
    is_settled = any(
        not _is_a_guess(job, call) and is_stated(call.arguments, job.request) for call, _ in job.found
    )
    if is_settled or _taken(job) or not any(tool.read_only and takes_one_name(tool) for tool in job.tools):
        return []
    subject, _ = job.choose_once(prompts.subject(job.turn))
    return [subject] if mentions(job.request, subject) else []


def _is_a_guess(job: Job, call: Call) -> bool:
    numbers = [value for value in leaves(call.arguments) if isinstance(value, int | float)]
    return not call.arguments or not all(is_stated(number, job.request) for number in numbers)


def look_up_codes(job: Job, unused_by: Call) -> bool:
    """A code that a writing call does not take may name the record that holds what it should take."""
    given = list(leaves(unused_by.arguments))
    codes = record_codes_in(job.request)
    if job.found or any(map(is_composition, given)) or any(_is_among(code, given) for code in codes):
        return False
    return _probe(job, codes)


def _is_among(code: str, values: Sequence[object]) -> bool:
    return any(code == str(each) if code.isdigit() else mentions(str(each), code) for each in values)


def _is_known(job: Job, subject: str) -> bool:
    """A tool that has worked may have begun by correcting the subject."""
    text = " ".join(f"{list(leaves(c.arguments))} {r.text}" for c, r in job.made if c.name in job.used)
    return any(mentions(text, word) for word in subject.split()[-2:])


def _taken(job: Job) -> list[str]:
    """The words of the request that the model has given as arguments. They may be in lower case."""
    given = (leaf for call, _ in job.made for leaf in leaves(call.arguments) if isinstance(leaf, str))
    return [text for text in given if mentions(job.request, text) and not is_composition(text)]


def _probe(job: Job, subjects: list[str]) -> bool:
    """Only tools that are known to be read-only are tried in turn."""
    subjects = list(dict.fromkeys(subjects))[:_MOST_SUBJECTS]
    for _, call in sorted(_probes(job, subjects), key=lambda each: each[0]):
        if job.must_stop or job.probes >= _MOST_PROBES:
            break
        if job.was_made(call):
            continue
        job.probes += 1
        pair = job.call(call)
        if not (call.arguments or any(mentions(pair[1].text, each) for each in subjects)):
            job.dead_ends.add(pair[0].id)  # a listing always gives something
        if gives_something(job, pair, guessed=job.probes > _LIKELY_PROBES):
            if is_referral(job, pair):
                read_again(job, pair)
            return True
    return False


def _follow_advice(job: Job, failures: list[Pair]) -> bool:
    """A tool that says what to use in place of a value does know that value."""
    advising = [pair for pair in failures if pair[0].arguments and advice_in(job, pair)]
    advising.sort(key=lambda pair: job.turn.has_failed(pair) and not codes_advised(pair))
    return any(read_again(job, pair) for pair in advising[:_MOST_SECOND_TRIES])


def _probes(job: Job, subjects: list[str]) -> Iterator[tuple[int, Call]]:
    """Each call that could take a subject or list it, with its place in the line."""
    tools = ranked(job, [tool for tool in job.tools if tool.read_only])
    for number, subject in enumerate(subjects):
        calls = [call for tool in tools if (call := _call_about(job, tool, subject))]
        yield from enumerate(calls, number * _TOOLS_BEFORE_THE_NEXT_SUBJECT)


def _call_about(job: Job, tool: Tool, subject: str) -> Call | None:
    name, is_code = only_parameter(tool), subject in codes_in(subject)
    if not required(tool):
        choices = {key: each.get("enum", ()) for key, each in tool.parameters.get("properties", {}).items()}
        chosen = {key: each for key in choices for each in choices[key] if mentions(subject, each)}
        return None if is_code else Call(name=tool.name, arguments=chosen)
    if identifiers_of(tool):
        fits = bool(name) and is_code
    else:  # a search finds something for any word, so it is the last resort
        is_text = takes_one_name(tool) or (is_search(tool) and not job.found)
        fits = is_text and not subject.isdigit()
    values = untried(job, tool, name, [subject]) if fits else []
    return Call(name=tool.name, arguments={name: values[0]}) if values else None
