"""Holds the answer of a model that makes its own calls against the record.

The model only says what kind of answer it gave, since its own yes or no about its work is worth little.
Whether the calls bear that kind out is decided here.
"""

from corral.agent.state.conversation import ToolExchange
from corral.agent.state.records import ModelReply
from corral.agent.turn.endings import may_have_changed, quoted, unfinished, with_warning, without_effect
from corral.agent.turn.evidence import Evidence, background_of
from corral.agent.turn.questions import abridged, label_question
from corral.agent.turn.state import ModelRequest, Turn

KINDS = {
    "did": "it says that it has now done something that was asked, such as saving, sending or deleting",
    "found": "it gives facts about the user's own things, or about the present",
    "avoided": "a tool could do it, but it only explains how, promises to, or says that it has no access",
    "impossible": "no tool can do the job, and it says so",
    "general": "a greeting, general knowledge, arithmetic, a piece of writing, or a question to the user",
}
_MOST_NAMED = 24
_FAULT = "not_done"


def check_question(turn: Turn, answer: ModelReply) -> ModelRequest | None:
    if not (turn.offered and turn.uses("check")):
        return None
    kinds = "\n".join(f'"{kind}": {meaning}' for kind, meaning in KINDS.items())
    tools = ", ".join(tool.name for tool in turn.offered[:_MOST_NAMED])
    text = f"Tools: {tools}\nUser: {abridged(turn.task.text)}\nAssistant: {abridged(answer.text)}"
    return label_question(
        "check", f"Say which kind of reply the assistant gave.\n{kinds}", (), text, [*KINDS]
    )


def checked(turn: Turn, answer: ModelReply, kind: str) -> ModelReply:
    """The answer as it is; or a correction; or, after one of those, a plain statement of what is missing."""
    worked = [pair for pair in turn.done if not (turn.has_failed(pair) or pair[1].keep)]
    failed = [pair for pair in turn.done if turn.has_failed(pair) and not pair[1].refused]
    cause = f" {failed[-1][0].name} failed: {quoted(failed[-1][1].text)}" if failed else ""
    evidence = Evidence(turn.task.text, background_of(turn), turn.done)
    invented = [*evidence.unknown_numbers(answer.text), *evidence.unknown_names(answer.text)]
    if turn.task.images or any(result.images for _, result in worked):  # only the model can read those
        invented = []
    writes = [pair for pair in worked if may_have_changed(turn, pair)]
    if kind == "did" and writes and (doubt := without_effect(writes[-1])):
        return with_warning(turn, answer, doubt)
    if kind == "did" and not writes:
        correction = "No call of yours did that. Call the tool that does it, or say that you did not do it."
        statement = f"I did not do that, and nothing was changed.{cause}"
    elif kind == "found" and invented and not (worked and evidence.is_used_by(answer.text)):
        correction = f"No result says {invented[0]}. Look it up with a tool, or say that you do not know."
        statement = f"I could not find that out.{cause}"
    elif kind == "avoided" and not turn.done:
        correction = "You can use the tools yourself. Call the one that does this."
        statement = "I did not do that: I used no tool."
    elif kind in ("impossible", "avoided") and not worked and not any(r.refused for _, r in turn.done):
        return with_warning(turn, answer, f"The request was not carried out.{cause}")
    elif failed and not worked and not any(result.outcome_unknown for _, result in failed):
        return with_warning(turn, answer, f"No call went through.{cause}")
    else:
        return answer
    if not (turn.out_of_rounds or any(reply.fault == _FAULT for reply in turn.rejected)):
        return answer.model_copy(update={"fault": _FAULT, "correction": correction})
    if kind == "did" and _acted_earlier(turn):  # the answer may be about that
        return with_warning(turn, answer, "This run changed nothing.")
    if kind == "avoided" and turn.output_schema is None:  # the explanation may still be of use
        return with_warning(
            turn, answer.model_copy(update={"text": f"{statement}\n\n{answer.text}"}), statement
        )
    return unfinished(turn, statement, answer)


def _acted_earlier(turn: Turn) -> bool:
    pairs = [pair for each in turn.earlier if isinstance(each, ToolExchange) for pair in each.pairs]
    return any(may_have_changed(turn, pair) for pair in pairs)
