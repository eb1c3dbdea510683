"""Whether a request needs no tool at all."""

from corral.agent.turn.guided import prompts
from corral.agent.turn.guided.job import Job
from corral.agent.turn.values import codes_in

_SURE_OF_SCOPE = 0.7
_SURE_OF_OWN_ANSWER = 0.4
_EVASIONS = ("unknown", "yes", "no", "")


def is_general(job: Job, at_least: float = _SURE_OF_SCOPE) -> bool:
    """The model also says this of many questions that do need a tool, so it is never the only evidence."""
    names_a_record = any(not (code.isalpha() or code[0].isdigit()) for code in codes_in(job.request[:200]))
    if names_a_record or any(tool.called_for for tool in job.tools):
        return False
    label, confidence = job.choose_once(prompts.scope(job.turn))
    return label == "general" and confidence >= at_least


def knows_the_answer(job: Job) -> bool:
    if not (job.turn.uses("gate") and is_general(job, at_least=0)):
        return False
    answer, confidence = job.choose_once(prompts.gate(job.turn))
    return confidence >= _SURE_OF_OWN_ANSWER and answer.partition(",")[0].strip(".").lower() not in _EVASIONS
