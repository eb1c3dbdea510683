"""Reads until the results bear an answer out."""

from dataclasses import replace

from corral.agent.records import Call, Said, Tool
from corral.agent.shortlist import searchable
from corral.agent.turn.endings import quoted
from corral.agent.turn.evidence import Evidence
from corral.agent.turn.guided.arguments import fill, first_text
from corral.agent.turn.guided.choosing import choose_reader, only_reads, possible_readers, ranked
from corral.agent.turn.guided.concluding import answered, falls_short, write_answer
from corral.agent.turn.guided.identifiers import (
    candidates,
    codes_advised,
    identifiers_of,
    is_callable,
    new_values,
    untried,
    values_under,
)
from corral.agent.turn.guided.job import Job
from corral.agent.turn.result_text import best_match, fields_in, is_json
from corral.agent.turn.state import Pair
from corral.agent.turn.stated import leaves
from corral.agent.turn.values import codes_in, mentions, names_in, numbers_in
from corral.common.ranking import terms

_MOST_TOOLS = 4
_MOST_DRAFTS = 3
_MOST_PROBES = 16
_LONGEST_DEAD_END = 200
_SURVEY = "List what there is."
_CLOSING = "Answer briefly, with the exact values from the facts."


def look_up(job: Job, goal: Tool | None) -> Said:
    """`goal` is the tool that the model expects to give the answer."""
    tried: list[Tool] = []
    drafts: list[str] = []
    doubt = ""
    while len(tried) < _MOST_TOOLS and len(drafts) < _MOST_DRAFTS and not job.must_stop:
        if (tool := goal if goal and not tried else next_reader(job, tried)) is None:
            break
        tried.append(tool)
        goal = tried[0]
        if not (read(job, tool) or probe(job)):
            continue
        _follow_leads(job, goal)
        if job.made[-1][0].id in job.dead_ends and len(tried) < 3 and _takes_the_requests_code(job):
            continue
        answer = _draft(job, goal)
        if not (doubt := _doubt(job.evidence, answer.text)):
            return answered(job, answer)
        if answer.text in drafts:
            break
        drafts.append(answer.text)
    return _without_a_finding(job, doubt)


def _draft(job: Job, goal: Tool | None) -> Said:
    latest = replace(job.evidence, found=job.found[-1:])
    heading = f"{best_match(job.request, latest.found)}\n\nQuestion".strip()  # it reads the nearest line best
    answer = write_answer(job, job.found, _CLOSING, heading)
    ended_at_goal = goal is not None and job.calls_of(goal)[-1:] == latest.found
    if len(job.found) > 1 and ended_at_goal and not latest.is_used_by(answer.text):
        return write_answer(
            job, latest.found, _CLOSING, heading
        )  # with less before it, the model reads better
    return answer


def next_reader(job: Job, tried: list[Tool]) -> Tool | None:
    """One that has not been tried; or one that has, if a result has since given it something new to take."""
    options = [
        tool
        for tool in possible_readers(job)
        if is_callable(job, tool)
        and _has_its_amounts(job, tool)
        and (tool not in tried or (tried.count(tool) == 1 and _is_outdated(job, tool)))
    ]
    return choose_reader(job, options, _SURVEY if _has_guessed(job) else "")


def _has_its_amounts(job: Job, tool: Tool) -> bool:
    properties = tool.parameters.get("properties", {})
    kinds = [properties.get(name, {}).get("type") for name in tool.parameters.get("required", ())]
    return not ("number" in kinds or "integer" in kinds) or bool(numbers_in(job.sources))


def _takes_the_requests_code(job: Job) -> bool:
    """Whether a tool that has not been tried takes an identifier which the request gives."""
    return any(
        mentions(job.request, value)
        for tool in possible_readers(job)
        if not job.calls_of(tool)
        for name in identifiers_of(tool)
        for value in candidates(job, tool, name)
    )


def _has_guessed(job: Job) -> bool:
    """A model that had to make a name up needs to see what there is."""
    if job.found or not job.made or _takes_the_requests_code(job):
        return False
    texts = [value for value in leaves(job.made[-1][0].arguments) if isinstance(value, str)]
    return not all(mentions(job.request, text.rpartition("/")[2]) for text in texts)


def _is_outdated(job: Job, tool: Tool) -> bool:
    return bool(tool.parameters.get("required") and job.found and job.found[-1][0].name != tool.name)


def read(job: Job, tool: Tool, *, chained: bool = False) -> bool:
    """Calls a tool that reads, and once more if its error says how. True if that gave something."""
    for _ in range(2):
        call = fill(job, tool, writes=False, chained=chained)
        if isinstance(call, Call) and _was_made(job, call) and not chained and new_values(job):
            call = fill(job, tool, writes=False, chained=True)
        if isinstance(call, str) or _was_made(job, call) or job.must_stop:
            return False
        job.rounds += 1
        if _gives_something(job, pair := job.call(call)):
            return True
        if not job.turn.has_failed(pair) or (_repeats_an_argument(pair) and not _new_values_in(job, pair)):
            return False
        if tool.read_only and identifiers_of(tool) and not _new_values_in(job, pair):
            return _gives_something(job, job.call(call))  # the error is not about the call, so it may pass
    return False


def _was_made(job: Job, call: Call) -> bool:
    return any((made.name, made.arguments) == (call.name, call.arguments) for made, _ in job.made)


def _gives_something(job: Job, pair: Pair) -> bool:
    """A short result that gives an argument back and adds no value is "no such thing", in any language."""
    call, result = pair
    if call.arguments and not result.images:
        if is_json(result.text):
            given = [str(value) for value in leaves(call.arguments)]
            is_empty = all(str(v) in given for _, v in fields_in(result.text)) and "[]" in result.text
        else:
            is_short = len(result.text) <= _LONGEST_DEAD_END and "\n" not in result.text.strip()
            is_empty = is_short and _repeats_an_argument(pair) and not _new_values_in(job, pair)
            is_empty = is_empty and not fields_in(result.text)
        if is_empty:
            job.dead_ends.add(call.id)
    return call.id not in job.dead_ends


def _repeats_an_argument(pair: Pair) -> bool:
    return any(mentions(pair[1].text, value) for value in leaves(pair[0].arguments))


def _new_values_in(job: Job, pair: Pair) -> list[str]:
    call, result = pair
    known = f"{job.request} {call.name} {call.arguments}"
    codes = codes_advised(result.text) if job.turn.has_failed(pair) else codes_in(result.text)
    return [each for each in (*codes, *names_in(result.text)) if not mentions(known, each)]


def probe(job: Job) -> bool:
    """Among many tools, tries the request's code on each that is known to be read-only. No model is asked."""
    codes = [code for code in codes_in(job.request) if not code.isdigit()]
    if job.found or not codes or len(job.tools) <= job.turn.config.max_tools:
        return False
    for tool in ranked(job, [tool for tool in job.tools if tool.read_only and not job.calls_of(tool)]):
        names = tool.parameters.get("required", ())
        if len(job.made) - job.rounds >= _MOST_PROBES or job.must_stop:
            break
        if len(names) == 1 and first_text(tool):
            call = Call(name=tool.name, arguments={names[0]: codes[0]})
            if _gives_something(job, job.call(call)):
                return True
    return False


def _follow_leads(job: Job, goal: Tool | None) -> None:
    """Takes a result's new values on to the goal, or to a tool that speaks of what is still open."""
    for _ in range(2 if job.turn.uses("chaining") else 0):
        used = {call.name for call, _ in job.found}
        options = [t for t in possible_readers(job) if t.name not in used and _takes_a_new_value(job, t)]
        covered = [searchable(t) for t in job.tools if t.name in used] + [r.text for _, r in job.found]
        still_open = set(terms(job.request)) - set(terms(" ".join(covered)))
        wanted = [tool for tool in ranked(job, options) if _takes_a_keyed_value(job, tool)]
        wanted = [tool for tool in wanted if still_open & set(terms(searchable(tool))) or _only_names(job)]
        tool = goal if goal in options else choose_reader(job, wanted)
        if not (tool and only_reads(job, tool) and read(job, tool, chained=True)):
            return


def _takes_a_new_value(job: Job, tool: Tool) -> bool:
    if identifiers := identifiers_of(tool):
        fresh = (
            v for name in identifiers for v in candidates(job, tool, name) if not mentions(job.request, v)
        )
        return is_callable(job, tool) and any(fresh)
    if name := first_text(tool):
        return bool(untried(job, tool, name, new_values(job)))
    return bool(tool.parameters.get("required")) and not job.calls_of(tool)


def _takes_a_keyed_value(job: Job, tool: Tool) -> bool:
    required = tool.parameters.get("required", ())
    return any(not mentions(job.request, v) for name in required for v in values_under(job, name))


def _only_names(job: Job) -> bool:
    """Whether the latest result adds only one value, as a search does that finds an id."""
    fields = fields_in(job.found[-1][1].text)
    added = [key for key, value in fields if not mentions(job.request, value)]
    return len(added) == 1 and not set(terms(added[0])) <= set(terms(job.request))


def _doubt(evidence: Evidence, answer: str) -> str:
    if numbers := evidence.unknown_numbers(answer):
        return f"no result says {numbers[0]}"
    if evidence.is_used_by(answer) or any(result.images for _, result in evidence.found):
        return ""
    if names := evidence.unknown_names(answer):
        return f"no result says {names[0]}"
    # "No open incidents." has nothing that an answer would have to repeat.
    has_data = len(evidence.new_terms) > (0 if is_json(evidence.found[-1][1].text) else 2)
    return "the results do not say" if has_data else ""


def _without_a_finding(job: Job, doubt: str) -> Said:
    if job.turn.earlier:  # the session may hold what no tool does
        answer = write_answer(job, [], "")
        evidence, known = job.evidence, set(terms(job.background)) - set(terms(job.request))
        is_invented = evidence.unknown_numbers(answer.text) or evidence.unknown_names(answer.text)
        if not is_invented and known & set(terms(" ".join(codes_in(answer.text) + names_in(answer.text)))):
            return answered(job, answer)
    if doubt or job.found or not job.made:
        return falls_short(job, f"I could not find that out: {doubt or 'no tool gives it'}.")
    failed = [pair for pair in job.made if job.turn.has_failed(pair)]
    call, result = next((pair for pair in job.made if pair not in failed), job.made[0])
    return falls_short(job, f"I found nothing. {call.name} said: {quoted(result.text)}", warns=bool(failed))
