"""How a turn ends when the job was not done: it says so, or a larger model takes over."""

from corral.agent.state.records import ModelReply
from corral.agent.turn.state import Pair, Turn

ESCALATED = "escalated"
"""The fault of an ending that another model is to do better."""


def unfinished(turn: Turn, statement: str, answer: ModelReply | None = None) -> ModelReply:
    """The statement takes the answer's place, unless the caller wants JSON and the answer is that."""
    keeps_text = answer is not None and turn.output_schema is not None
    reply = answer or ModelReply()
    changes = {} if keeps_text else {"text": statement, "raw": reply.raw or reply.text}
    return with_warning(turn, reply.model_copy(update=changes), statement)


def with_warning(turn: Turn, answer: ModelReply, warning: str) -> ModelReply:
    if turn.escalate_to and not _may_have_acted(turn):
        return answer.model_copy(update={"fault": ESCALATED, "correction": warning})
    return answer.model_copy(update={"warnings": (*answer.warnings, warning)})


def _may_have_acted(turn: Turn) -> bool:
    """A call that a person has denied counts too, so that they are not asked again."""
    return any(
        pair[1].outcome_unknown or pair[1].refused or may_have_changed(turn, pair) for pair in turn.done
    )


def may_have_changed(turn: Turn, pair: Pair) -> bool:
    call, result = pair
    if result.child:
        return bool(result.child.changes)
    return not (turn.only_reads(call) or turn.has_failed(pair))


def quoted(text: str) -> str:
    flat = " ".join(text[:300].split())
    return flat if flat.endswith((".", "!", "?")) else f"{flat}."
