"""How a turn ends when the job was not done: it says so, or a larger model takes over."""

import re

from corral.agent.state.records import ModelReply
from corral.agent.turn.result_text import fields_in, is_structured
from corral.agent.turn.state import Pair, Turn

ESCALATED = "escalated"
"""The fault of an ending that another model is to do better."""

_COUNT_OF_CHANGES = re.compile(
    r"(?<!un)(?:affected|change[ds]|modified|updated|deleted|removed|inserted|upserted)", re.I
)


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


def without_effect(pair: Pair) -> str:
    """A sentence about a writing call whose JSON counts no change, as `{"affected_rows": 0}` does.

    It stays among the run's changes, since a database says the same of a new table.
    """
    call, result = pair
    fields = fields_in(result.text) if is_structured(result.text) else []
    counts = [(key, value) for key, value in fields if type(value) is int and _COUNT_OF_CHANGES.search(key)]
    if not counts or any(value for _, value in counts):
        return ""
    return f"{call.name} may have changed nothing: it says that `{counts[0][0]}` is 0."


def quoted(text: str) -> str:
    flat = " ".join(text[:300].split())
    return flat if flat.endswith((".", "!", "?")) else f"{flat}."
