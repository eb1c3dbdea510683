"""One look-up, with a second try where its result says how."""

from corral.agent.state.records import Call, Tool
from corral.agent.turn.guided.arguments import fill
from corral.agent.turn.guided.dead_ends import advice_in, gives_something, is_referral, repeats_an_argument
from corral.agent.turn.guided.identifiers import new_values, values_for
from corral.agent.turn.guided.job import Job
from corral.agent.turn.guided.parameters import first_text
from corral.agent.turn.result_text import is_structured
from corral.agent.turn.state import Pair
from corral.agent.turn.stated import is_composition, leaves


def read(job: Job, tool: Tool, *, chained: bool = False) -> bool:
    """True if the tool gave something. A `chained` call takes its value from the results so far."""
    found = values_for(job, tool, first_text(tool)) or new_values(job)
    call = fill(job, tool, writes=False, among=found if chained else ())
    if isinstance(call, Call) and job.was_made(call) and found and not chained:
        call = fill(job, tool, writes=False, among=found)
    if (pair := _make(job, call)) is None:
        return False
    if gives_something(job, pair):
        if is_referral(job, pair):
            read_again(job, pair)
        return True
    (call, result), has_failed = pair, job.turn.has_failed(pair)
    if advice_in(job, pair) or (has_failed and any(map(is_composition, leaves(call.arguments)))):
        return read_again(job, pair)
    # An error that is not about the call, such as a timeout, may pass.
    may_pass = tool.read_only and has_failed and not (repeats_an_argument(pair) or is_structured(result.text))
    return may_pass and gives_something(job, job.call(Call(name=tool.name, arguments=call.arguments)))


def read_again(job: Job, failure: Pair) -> bool:
    """The error is the correction. If the model writes the same call, it is bound to what the error names."""
    tool = job.tool_of(failure[0])
    call = fill(job, tool, writes=False)
    if isinstance(call, Call) and job.was_made(call) and (advice := advice_in(job, failure)):
        call = fill(job, tool, writes=False, among=advice)
    return (pair := _make(job, call)) is not None and gives_something(job, pair)


def _make(job: Job, call: Call | str) -> Pair | None:
    if isinstance(call, str) or job.was_made(call) or job.must_stop:
        return None
    job.rounds += 1
    return job.call(call)
