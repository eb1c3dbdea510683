"""Which parts of a streaming reply the user may see at once."""

from collections.abc import Callable

from corral.agent.salvage import Holdback
from corral.agent.turn.answer_field import AnswerField
from corral.agent.turn.state import ModelRequest, Turn


def visible_text(turn: Turn, ask: ModelRequest) -> Callable[[str], str] | None:
    if ask.expecting == "label":
        return None
    if ask.expecting == "action":
        return AnswerField().feed
    if ask.expecting == "anything":
        return Holdback(turn.schemas).feed
    return lambda delta: delta
