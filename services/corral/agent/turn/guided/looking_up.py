"""Reads until the results bear an answer out."""

from corral.agent.state.records import ModelReply, Tool
from corral.agent.turn.endings import quoted
from corral.agent.turn.guided.concluding import answered, falls_short, write_answer
from corral.agent.turn.guided.drafting import doubt_about, draft
from corral.agent.turn.guided.job import Job
from corral.agent.turn.guided.leads import follow_leads
from corral.agent.turn.guided.parameters import identifiers_of
from corral.agent.turn.guided.probing import find_subject
from corral.agent.turn.guided.reading import read
from corral.agent.turn.guided.scope import knows_the_answer
from corral.agent.turn.guided.starting import first_reader
from corral.agent.turn.result_text import is_structured
from corral.agent.turn.values import codes_in, names_in
from corral.text.ranking import terms

_MOST_TOOLS = 4
_MOST_DRAFTS = 3


def look_up(job: Job, goal: Tool | None) -> ModelReply:
    """`goal` is the tool that the model expects to give the answer."""
    tried: list[Tool] = []
    drafts: list[str] = []
    doubt = ""
    while len(tried) < _MOST_TOOLS and len(drafts) < _MOST_DRAFTS and not job.must_stop:
        if not (doubt and follow_leads(job, goal, thorough=True)):
            if (tool := first_reader(job, goal, tried)) is None:
                break
            tried.append(tool)
            goal, known = goal or tool, job.found
            read(job, tool)
            if tool == goal and not (job.calls_of(tool) or identifiers_of(tool)):
                goal = None  # it takes what the request does not have, so the model chose wrongly
                continue
            if not find_subject(job) or job.found == known:
                continue
            follow_leads(job, goal)
        answer = draft(job)
        if not (doubt := doubt_about(answer.text, job.evidence)):
            return answered(job, answer)
        if answer.text in drafts:
            break
        drafts.append(answer.text)
    return _without_a_finding(job, doubt)


def _without_a_finding(job: Job, doubt: str) -> ModelReply:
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
    # An empty list from the one tool that was asked is a finding.
    warns = bool(failed) or len(job.made) > 1 or not is_structured(result.text)
    return falls_short(job, f"I found nothing. {call.name} said: {quoted(result.text)}", warns=warns)
