"""Reads until the results bear an answer out."""

import re

from corral.agent.records import Call, Said, Tool
from corral.agent.shortlist import searchable
from corral.agent.turn.endings import quoted
from corral.agent.turn.evidence import Evidence
from corral.agent.turn.guided import prompts
from corral.agent.turn.guided.arguments import fill
from corral.agent.turn.guided.choosing import choose_reader, only_reads, possible_readers
from corral.agent.turn.guided.concluding import answered, falls_short, write_answer
from corral.agent.turn.guided.identifiers import (
    codes_advised,
    first_text,
    identifiers_of,
    new_values,
    values_under,
)
from corral.agent.turn.guided.job import Job
from corral.agent.turn.guided.leads import asked_about, can_be_filled, next_leads, probes
from corral.agent.turn.guided.scope import knows_the_answer
from corral.agent.turn.result_text import best_match, fields_in, is_json
from corral.agent.turn.state import Pair
from corral.agent.turn.stated import is_composition, leaves
from corral.agent.turn.values import codes_in, mentions, names_in
from corral.common.ranking import rank, terms

_MOST_TOOLS = 4
_MOST_DRAFTS = 3
_MOST_PROBES = 24
_SURE_OF_FAILURE = 0.8
_MOST_LEADS = 4
_WORDS_OF_ADVICE = 3
_LONGEST_DEAD_END = 200
_SURVEY = "List what there is."
_CLOSING = "Answer briefly, with the exact values from the facts."


def look_up(job: Job, goal: Tool | None) -> Said:
    """`goal` is the tool that the model expects to give the answer."""
    tried: list[Tool] = []
    drafts: list[str] = []
    doubt = ""
    while len(tried) < _MOST_TOOLS and len(drafts) < _MOST_DRAFTS and not job.must_stop:
        starts_at_goal = goal and not tried and (can_be_filled(job, goal) or not asked_about(job))
        if (tool := goal if starts_at_goal else next_reader(job, tried)) is None:
            break
        tried.append(tool)
        goal = goal or tool
        if not (read(job, tool) or _probe(job)):
            if not (job.calls_of(goal) or identifiers_of(goal)) and tool == goal:
                goal = None  # it takes what the request does not have, so the model chose wrongly
            continue
        _follow_leads(job, goal)
        answer = _draft(job, goal)
        if not (doubt := _doubt(job.evidence, answer.text)):
            return answered(job, answer)
        if answer.text in drafts:
            break
        drafts.append(answer.text)
    return _without_a_finding(job, doubt)


def _draft(job: Job, goal: Tool) -> Said:
    """The model reads best what is nearest to the question, so the likeliest result goes last."""
    facts = job.found
    if goal.name not in (facts[0][0].name, facts[-1][0].name):  # the model's guess says nothing of the order
        about = {tool.name: searchable(tool) for tool in job.tools}
        scores = rank(job.request, [f"{about.get(call.name)} {result.text}" for call, result in facts])
        best = max(range(len(facts)), key=lambda index: (scores[index], index))
        facts.append(facts.pop(best))
    heading = f"{best_match(job.request, facts[-1:])}\n\nQuestion".strip()
    answer = write_answer(job, facts, _CLOSING, heading)
    leads = set(terms(" ".join(str(leaf) for call, _ in facts for leaf in leaves(call.arguments))))
    if len(facts) > 1 and job.evidence.new_terms & set(terms(answer.text)) <= leads:
        return write_answer(job, facts[-1:], _CLOSING, heading)
    return answer


def next_reader(job: Job, tried: list[Tool]) -> Tool | None:
    """One that has not been tried; or one that has, if a result has since given it something new to take."""
    options = [
        tool
        for tool in possible_readers(job)
        if can_be_filled(job, tool)
        and (tool not in tried or (tried.count(tool) == 1 and _is_outdated(job, tool)))
    ]
    if pointed_to := [tool for tool in asked_about(job) if tool in options]:
        return choose_reader(job, pointed_to)
    return choose_reader(job, options, _SURVEY if _has_guessed(job) else "")


def _has_guessed(job: Job) -> bool:
    """A model that had to make a name up needs to see what there is."""
    if job.found or not job.made:
        return False
    texts = [value for value in leaves(job.made[-1][0].arguments) if isinstance(value, str)]
    return not all(mentions(job.request, text.rpartition("/")[2]) for text in texts)


def _is_outdated(job: Job, tool: Tool) -> bool:
    return bool(tool.parameters.get("required") and job.found and job.found[-1][0].name != tool.name)


def read(job: Job, tool: Tool, *, chained: bool = False) -> bool:
    """Calls a tool that reads, and once more if its error says how. True if that gave something."""
    found = values_under(job, first_text(tool)) or new_values(job)
    advice: list[str] = []
    for _ in range(2):
        call = fill(job, tool, writes=False, among=found if chained else ())
        if isinstance(call, Call) and _was_made(job, call) and (among := advice or found):
            call = fill(job, tool, writes=False, among=among)
        if isinstance(call, str) or _was_made(job, call) or job.must_stop:
            return False
        job.rounds += 1
        if _gives_something(job, pair := job.call(call)):
            return True
        named = _new_values_in(job, pair)
        if not (named or job.turn.has_failed(pair)):
            return False
        advice = named or _words_advised(job, pair)
        if not (advice or any(map(is_composition, call.arguments.values()))):
            # An error that is not about the call may pass.
            is_passing = tool.read_only and not _repeats_an_argument(pair) and not is_json(pair[1].text)
            job.rounds += is_passing
            return is_passing and _gives_something(job, job.call(call))
    return False


def _was_made(job: Job, call: Call) -> bool:
    return any((made.name, made.arguments) == (call.name, call.arguments) for made, _ in job.made)


def _gives_something(job: Job, pair: Pair) -> bool:
    call, result = pair
    if call.id not in job.dead_ends and call.arguments and not result.images and _is_no_such_thing(job, pair):
        job.dead_ends.add(call.id)
    return call.id not in job.dead_ends


def _is_no_such_thing(job: Job, pair: Pair) -> bool:
    """A short result that gives an argument back and adds no value says so, in any language."""
    text, given = pair[1].text, [str(value) for value in leaves(pair[0].arguments)]
    values = [value for _, value in fields_in(text)]
    if is_json(text):
        return "[]" in text and all(str(value) in given for value in values)
    if len(text) > _LONGEST_DEAD_END or not _repeats_an_argument(pair):
        return False
    only_echoes = all(any(mentions(value, each) for each in given) for value in values)
    adds_nothing = only_echoes and "\n" not in text.strip() and not _new_values_in(job, pair)
    return adds_nothing or reads_as_failure(job, text)


def reads_as_failure(job: Job, text: str) -> bool:
    """Many servers report a failure as ordinary text, so the model reads that."""
    label, confidence = job.choose(prompts.outcome(text))
    return label == "failure" and confidence >= _SURE_OF_FAILURE


def _repeats_an_argument(pair: Pair) -> bool:
    return any(mentions(pair[1].text, value) for value in leaves(pair[0].arguments))


def _new_values_in(job: Job, pair: Pair) -> list[str]:
    call, result = pair
    known = f"{job.request} {call.name} {call.arguments}"
    codes = codes_advised(result.text) if job.turn.has_failed(pair) else codes_in(result.text)
    return [each for each in (*codes, *names_in(result.text)) if not mentions(known, each)]


def _words_advised(job: Job, pair: Pair) -> list[str]:
    """Of an error that says more of an argument than that it is unknown, such as what has replaced it."""
    call, result = pair
    known = set(terms(f"{job.request} {call.name} {call.arguments} error executing tool"))
    words = [
        word for word in re.findall(r"[\w-]{4,}", result.text[:_LONGEST_DEAD_END]) if set(terms(word)) - known
    ]
    return words if _repeats_an_argument(pair) and len(words) >= _WORDS_OF_ADVICE else []


def _probe(job: Job) -> bool:
    """No model is asked, so these calls do not count as rounds."""
    for call in probes(job)[:_MOST_PROBES] if len(job.made) == job.rounds else ():
        if job.must_stop:
            break
        if _gives_something(job, job.call(call)):
            return True
    return False


def _follow_leads(job: Job, goal: Tool | None) -> None:
    for _ in range(_MOST_LEADS if job.turn.uses("chaining") else 0):
        leads = next_leads(job, goal)
        tool = leads[0] if leads and (leads[0] == goal or leads[0].read_only) else choose_reader(job, leads)
        if not (tool and only_reads(job, tool) and not job.must_stop):
            return
        calls = len(job.made)
        if not read(job, tool, chained=True) and len(job.made) == calls:
            return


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
    if job.made and knows_the_answer(job):
        return answered(job, write_answer(job, [], ""))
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
