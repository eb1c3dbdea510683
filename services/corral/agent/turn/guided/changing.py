"""Carries out a request for a change. A writing tool that fails is never followed by another in its place."""

import re

from corral.agent.records import Call, Said, Tool
from corral.agent.turn.endings import quoted
from corral.agent.turn.guided import prompts
from corral.agent.turn.guided.arguments import fill
from corral.agent.turn.guided.choosing import choose_among, only_reads, possible_writers, shortlisted
from corral.agent.turn.guided.concluding import answered, falls_short, write_answer
from corral.agent.turn.guided.identifiers import is_callable, only_value_found
from corral.agent.turn.guided.job import Job
from corral.agent.turn.guided.parameters import identifiers_of, required
from corral.agent.turn.guided.probing import find_subject, look_up_codes, look_up_names
from corral.agent.turn.guided.reading import read
from corral.agent.turn.guided.starting import next_reader
from corral.agent.turn.guided.targets import is_off_target
from corral.agent.turn.result_text import first_sentence, is_structured
from corral.agent.turn.state import Pair
from corral.agent.turn.stated import is_stated, leaves
from corral.agent.turn.values import listed_with, mentions, quotations_in

_BETWEEN_STEPS = re.compile(r",? (?:and then|and|then) ")
_MOST_READS = 3
_LONGEST_FAILURE = 300


def change(job: Job, steps: list[Tool]) -> Said:
    written: list[Pair] = []
    for tool, note in zip(steps, _notes(job.request, steps), strict=True):
        if only_reads(job, tool):
            read(job, tool)
        elif isinstance(outcome := _write(job, tool, note), str):
            return _not_done(job, written, outcome)
        else:
            written.append(outcome)
            if len(steps) == 1 and (left := _for_each_listed(job, tool, written)):
                return _not_done(job, written, f'No call used "{left}".')
    if unused := _unused_quotation(job):
        if not (pair := _missing_step(job, unused)):
            return _not_done(job, written, f'No call used "{unused}".')
        written.append(pair)
    answer = write_answer(job, written, "It has been done. Tell the user so in one sentence.", "Request")
    return answered(job, answer)


def _notes(request: str, steps: list[Tool]) -> list[str]:
    """Which part of the request each step is for. A model tries to do all of it in the first."""
    parts = _BETWEEN_STEPS.split(request)
    if len(parts) == len(steps) > 1:
        return [f"Do only this part: {part}" for part in parts[:-1]] + [""]
    later = (", ".join(each.name for each in steps[number + 1 :]) for number in range(len(steps)))
    return [names and f"Do only the first part. The rest is for {names}." for names in later]


def _for_each_listed(job: Job, tool: Tool, written: list[Pair]) -> str:
    """Does for B what was done for A, in "cancel A and B". Gives the item that is left undone, if any."""
    used = [str(value) for value in leaves(written[-1][0].arguments)]
    for item, is_alike in [each for value in used for each in listed_with(value, job.request)]:
        if any(_uses(call, item) for call, _ in written):
            continue
        outcome = _write(job, tool, f"Now do it for {item}.", must_use=item) if is_alike else ""
        if isinstance(outcome, str):
            return item
        written.append(outcome)
    return ""


def _missing_step(job: Job, words: str) -> Pair | None:
    others = [t for t in possible_writers(job) if required(t) and not job.calls_of(t)]
    tool, _ = choose_among(job, shortlisted(job, others))
    outcome = _write(job, tool, must_use=words) if tool and not only_reads(job, tool) else ""
    return None if isinstance(outcome, str) else outcome


def _write(job: Job, tool: Tool, note: str = "", must_use: str = "") -> Pair | str:
    """The call that went through, or why none did. Reads supply what its arguments lack."""
    readers: list[Tool] = []
    while not is_callable(job, tool) and _look_around(job, tool, readers, _MOST_READS):
        pass
    cause, failures = f"{tool.name} was not called: there were too many rounds.", 0
    can_be_mended = list(required(tool)) != identifiers_of(tool)
    while failures <= can_be_mended and not job.must_stop:
        call = fill(job, tool, writes=True, among=only_value_found(job, tool) if failures else (), note=note)
        if isinstance(call, Call) and look_up_codes(job, unused_by=call):
            call = fill(job, tool, writes=True, among=only_value_found(job, tool), note=note)
        if isinstance(call, Call) and must_use and not _uses(call, must_use):
            return cause
        if isinstance(call, str) or any(made.arguments == call.arguments for made, _ in job.calls_of(tool)):
            cause = cause if failures else f"{tool.name} was not called: {quoted(str(call))}"
            if _look_around(job, tool, readers, 2):
                continue
            break
        if is_off_target(job, tool, call):
            return cause if failures else f"{tool.name} was not called: nothing that I found matches."
        job.rounds += 1
        if not _has_failed(job, pair := job.call(call)):
            return pair
        cause, failures = f"{tool.name} said: {quoted(pair[1].text)}", failures + 1
    return cause


def _look_around(job: Job, writer: Tool, readers: list[Tool], most: int) -> bool:
    """True if one more read gave something. `readers` holds those that the model has chosen so far."""
    if identifiers_of(writer) and look_up_names(job):
        return True
    while len(readers) < most and not job.must_stop and (reader := next_reader(job, readers)):
        readers.append(reader)
        if read(job, reader) or (not job.found and find_subject(job)):
            return True
    return False


def _uses(call: Call, words: str) -> bool:
    return any(mentions(str(value), words) for value in leaves(call.arguments))


def _has_failed(job: Job, pair: Pair) -> bool:
    call, result = pair
    is_open = call.id not in job.dead_ends and 0 < len(result.text) <= _LONGEST_FAILURE
    if (
        is_open
        and not is_structured(result.text)
        and job.choose(prompts.outcome(first_sentence(result.text)))[0] == "error"
    ):
        job.dead_ends.add(call.id)
    return call.id in job.dead_ends


def _unused_quotation(job: Job) -> str:
    """Words that the user has put in quotes, and that no call took, show that a step is missing."""
    used = " ".join(f"{call.arguments} {result.text}" for call, result in job.found)
    return next((each for each in quotations_in(job.request) if not is_stated(each, used)), "")


def _not_done(job: Job, written: list[Pair], cause: str) -> Said:
    if any(result.outcome_unknown for _, result in job.made):
        return falls_short(job, f"I do not know whether that was done. {cause}")
    done = ", ".join(call.name for call, _ in written)
    return falls_short(
        job, f"I did only a part of that ({done}). {cause}" if done else f"I could not do that. {cause}"
    )
