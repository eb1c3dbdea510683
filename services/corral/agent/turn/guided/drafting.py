"""The answer to a question, written from the results and held against them."""

from corral.agent.state.records import ModelReply
from corral.agent.turn.evidence import Evidence
from corral.agent.turn.guided.concluding import write_answer
from corral.agent.turn.guided.job import Job
from corral.agent.turn.result_text import as_lines, best_match, is_one_record, is_structured
from corral.agent.turn.state import Pair
from corral.agent.turn.stated import is_stated, leaves
from corral.text.ranking import terms

_SHORT_RESULTS = 800
_CLOSING = "Answer briefly, with the exact values from the facts."
_SECOND_CLOSING = "Answer in one sentence, with the exact value from the facts."


def draft(job: Job) -> ModelReply:
    """An answer that the results do not bear out is asked for once more, in other words."""
    facts = job.found
    heading = f"{best_match(job.request, facts[-1:])}\n\nQuestion".strip()
    answer = write_answer(job, facts, _CLOSING, heading)
    are_records = all(is_one_record(result.text) for _, result in facts)
    is_cheap = sum(len(result.text) for _, result in facts) <= _SHORT_RESULTS
    if is_cheap and doubt_about(answer.text, job.evidence):
        answer = write_answer(job, facts, _SECOND_CLOSING, heading)
        if job.evidence.unknown_numbers(answer.text) and _is_a_calculation(job, facts[-1]):
            return ModelReply(
                text=as_lines(facts[-1][1].text).strip()
            )  # the model insists on doing the sum again
        return answer
    links = set(terms(" ".join(str(leaf) for call, _ in facts for leaf in leaves(call.arguments))))
    if len(facts) > 1 and not are_records and job.evidence.new_terms & set(terms(answer.text)) <= links:
        return write_answer(job, facts[-1:], _CLOSING, heading)  # it only repeats a link of the chain
    return answer


def _is_a_calculation(job: Job, pair: Pair) -> bool:
    amounts = [value for value in leaves(pair[0].arguments) if isinstance(value, int | float)]
    is_prose_wanted = job.turn.output_schema is None
    return is_prose_wanted and len(amounts) > 1 and all(is_stated(each, job.sources) for each in amounts)


def doubt_about(answer: str, evidence: Evidence) -> str:
    if numbers := evidence.unknown_numbers(answer):
        return f"no result says {numbers[0]}"
    if evidence.is_used_by(answer) or any(result.images for _, result in evidence.found):
        return ""
    if names := evidence.unknown_names(answer):
        return f"no result says {names[0]}"
    # "No open incidents." has nothing that an answer would have to repeat.
    has_data = len(evidence.new_terms) > (0 if is_structured(evidence.found[-1][1].text) else 2)
    return "the results do not say" if has_data else ""
