"""One writing call. If it fails, it gets one more try, and never another tool in its place."""

from corral.agent.state.records import Call, Tool
from corral.agent.turn.endings import quoted
from corral.agent.turn.guided import prompts
from corral.agent.turn.guided.arguments import fill
from corral.agent.turn.guided.identifiers import is_callable, only_value_found
from corral.agent.turn.guided.job import Job
from corral.agent.turn.guided.overwriting import keeping_old_text
from corral.agent.turn.guided.parameters import identifiers_of, required
from corral.agent.turn.guided.probing import find_subject, look_up_codes, look_up_names
from corral.agent.turn.guided.reading import read
from corral.agent.turn.guided.starting import next_reader
from corral.agent.turn.guided.targets import is_off_target
from corral.agent.turn.result_text import first_sentence, is_structured
from corral.agent.turn.state import Pair
from corral.agent.turn.stated import leaves
from corral.agent.turn.values import mentions

_MOST_READS = 3
_LONGEST_FAILURE = 300


def write(job: Job, tool: Tool, note: str = "", must_use: str = "") -> str:
    """Why no call went through, or nothing if one did. Reads supply what its arguments lack."""
    readers: list[Tool] = []
    while not is_callable(job, tool) and _look_around(job, tool, readers, _MOST_READS):
        pass
    cause, failures = f"{tool.name} was not called: there were too many rounds.", 0
    can_be_mended = list(required(tool)) != identifiers_of(tool)
    while failures <= can_be_mended and not job.must_stop:
        call = fill(job, tool, writes=True, among=only_value_found(job, tool) if failures else (), note=note)
        if isinstance(call, Call) and look_up_codes(job, unused_by=call):
            call = fill(job, tool, writes=True, among=only_value_found(job, tool), note=note)
        if isinstance(call, Call) and must_use and not uses(call, must_use):
            return cause
        if isinstance(call, str) or any(made.arguments == call.arguments for made, _ in job.calls_of(tool)):
            cause = cause if failures else f"{tool.name} was not called: {quoted(str(call))}"
            if _look_around(job, tool, readers, 2):
                continue
            break
        if is_off_target(job, tool, call):
            return cause if failures else f"{tool.name} was not called: nothing that I found matches."
        if isinstance(call := keeping_old_text(job, tool, call), str):
            return f"{tool.name} was not called: {call}."
        job.rounds += 1
        if not _has_failed(job, pair := job.call(call)):
            job.written.append(pair)
            return ""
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


def uses(call: Call, words: str) -> bool:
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
