"""Whether a look-up found anything, and what its result advises if it did not."""

import re

from corral.agent.state.records import Call
from corral.agent.turn.guided import prompts
from corral.agent.turn.guided.identifiers import STATUS_CODE, codes_advised
from corral.agent.turn.guided.job import Job
from corral.agent.turn.result_text import as_lines, fields_in, first_sentence, is_structured
from corral.agent.turn.state import Pair
from corral.agent.turn.stated import leaves
from corral.agent.turn.values import codes_in, mentions, names_in
from corral.text.ranking import terms

_WORDS_OF_ADVICE = 3
_LONGEST_DEAD_END = 300


def gives_something(job: Job, pair: Pair, *, guessed: bool = False) -> bool:
    call, result = pair
    is_open = call.id not in job.dead_ends and call.arguments and not result.images
    if is_open and _is_no_such_thing(job, pair, guessed):
        job.dead_ends.add(call.id)
    return call.id not in job.dead_ends


def _is_no_such_thing(job: Job, pair: Pair, guessed: bool) -> bool:
    """Many servers say so in ordinary text. The model misreads some, so it is asked only where form fails."""
    text, given = pair[1].text.strip(), [str(value) for value in leaves(pair[0].arguments)]
    values = [value for _, value in fields_in(text)]
    if is_structured(text):
        values = [value for value in values if str(value) not in given and value not in (0, False)]
        if not values:
            return guessed or any(mark in text for mark in ("[]", "null", "None"))
        is_message = len(values) <= 2 and all(isinstance(value, str) for value in values)
        return is_message and _reads_as_no_record(job, as_lines(text).strip())
    sentence = first_sentence(text)
    is_long = len(text) > _LONGEST_DEAD_END or text.count("\n") > 1 or len(values) > 2
    if is_long or _unknown_to(job, pair[0], [*codes_in(sentence), *names_in(sentence)]):
        return False
    if any(_is_rejected(value, sentence, goes_on=sentence != text) for value in given):
        return True
    return (guessed and repeats_an_argument(pair)) or _reads_as_no_record(job, sentence)


def _is_rejected(value: str, sentence: str, goes_on: bool) -> bool:
    """A statement about a thing begins with it. A refusal quotes it, ends with it, or goes on to advise."""
    before, found, after = sentence.partition(value)
    is_quoted = before[-1:] in tuple("'\"`“‘")
    return bool(found) and (is_quoted or not after.strip(".!") or (goes_on and len(before.split()) > 2))


def _reads_as_no_record(job: Job, text: str) -> bool:
    return job.choose(prompts.finding(text))[0] == prompts.NO_RECORD


def _unknown_to(job: Job, call: Call, values: list[str]) -> list[str]:
    return [each for each in values if not mentions(f"{job.request} {call.name} {call.arguments}", each)]


def repeats_an_argument(pair: Pair) -> bool:
    return any(mentions(pair[1].text, value) for value in leaves(pair[0].arguments))


def is_referral(job: Job, pair: Pair) -> bool:
    """A sentence such as "B12 is now B40" names one code that has the form of its argument."""
    call, result = pair
    if "\n" in result.text.strip() or is_structured(result.text) or not repeats_an_argument(pair):
        return False
    given = [re.sub(r"\d", "0", str(value)) for value in leaves(call.arguments)]
    return "0" in given[0] and given == [re.sub(r"\d", "0", value) for value in _new_values_in(job, pair)]


def advice_in(job: Job, failure: Pair) -> list[str]:
    """The values that a look-up which gave nothing names in place of its argument.

    A list of all that there is advises nothing, unless one of them is like the argument.
    """
    call, result = failure
    named, words = _new_values_in(job, failure), terms(result.text)
    if len(named) > 2 and all(words.count(word) < 2 for word in terms(str(list(leaves(call.arguments))))):
        return []
    return named or (_words_advised(job, failure) if job.turn.has_failed(failure) else [])


def _new_values_in(job: Job, pair: Pair) -> list[str]:
    return _unknown_to(job, pair[0], [*codes_advised(pair), *names_in(pair[1].text)])


def _words_advised(job: Job, pair: Pair) -> list[str]:
    """Of an error that says more of an argument than that it is unknown, such as what has replaced it."""
    call, result = pair
    if STATUS_CODE.search(result.text):  # a standard message, which advises nothing
        return []
    known = set(terms(f"{job.request} {call.name} {call.arguments} error executing tool"))
    words = [
        word for word in re.findall(r"[\w-]{4,}", result.text[:_LONGEST_DEAD_END]) if set(terms(word)) - known
    ]
    return words if repeats_an_argument(pair) and len(words) >= _WORDS_OF_ADVICE else []
