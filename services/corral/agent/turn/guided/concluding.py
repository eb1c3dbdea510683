"""The answer of a guided task."""

from collections.abc import Sequence

from corral.agent.state.records import ModelReply
from corral.agent.turn.endings import unfinished, with_warning
from corral.agent.turn.guided import prompts
from corral.agent.turn.guided.job import Job
from corral.agent.turn.state import Pair


def write_answer(job: Job, facts: Sequence[Pair], closing: str, heading: str = "Question") -> ModelReply:
    """Asked once more if it is empty, or not the JSON that the caller wants."""
    answer = job.ask(prompts.answer(job.turn, facts, closing, heading))
    if answer.fault:
        return job.ask(prompts.answer(job.turn, facts, f"{closing} {answer.correction}".strip(), heading))
    return answer


def answered(job: Job, answer: ModelReply) -> ModelReply:
    return ModelReply(text=answer.text, fault=answer.fault, correction=answer.correction)


def with_remark(job: Job, answer: ModelReply, remark: str) -> ModelReply:
    """A warning that also ends the answer, since a chat client shows nothing else. JSON stays as it is."""
    if job.turn.output_schema is None:
        answer = answer.model_copy(update={"text": f"{answer.text}\n\n{remark}"})
    return with_warning(job.turn, answer, remark)


def falls_short(job: Job, statement: str, *, warns: bool = True) -> ModelReply:
    """Says what was not done or found. A caller that wants JSON gets the model's, and the warning."""
    if job.turn.output_schema is None:
        return unfinished(job.turn, statement) if warns else ModelReply(text=statement)
    answer = answered(job, write_answer(job, job.made, statement))
    return answer if answer.fault else unfinished(job.turn, statement, answer)
