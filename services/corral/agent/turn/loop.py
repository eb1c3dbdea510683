"""The turn loop of runs and of the chat routes: ask, judge, and try again until a reply is taken."""

from typing import Protocol

from corral.agent.records import ModelTraits, Said, Usage
from corral.agent.turn.checking import check_question, checked
from corral.agent.turn.grammar import GrammarCalls
from corral.agent.turn.guided import Guidance
from corral.agent.turn.judging import judge
from corral.agent.turn.native import NativeCalls
from corral.agent.turn.questions import label_in
from corral.agent.turn.state import Ask, Strategy, Turn
from corral.api.chat import ModelResponse, TokenUsage
from corral.common.prompt_size import size_of_prompt
from corral.common.schema_checks import run_checks


def strategy_for(model: ModelTraits) -> Strategy:
    return Guidance() if model.guided else unguided_strategy_for(model)


def unguided_strategy_for(model: ModelTraits) -> NativeCalls | GrammarCalls:
    return NativeCalls() if "tools" in model.capabilities else GrammarCalls()


class Conversation(Protocol):
    """Where a turn's replies come from, and where they are kept."""

    async def next_step(self) -> tuple[Turn, Ask | Said] | None:
        """The turn as it now stands, and its strategy's step. None when the turn cannot go on."""

    async def complete(self, turn: Turn, ask: Ask) -> ModelResponse: ...

    async def record(self, said: Said) -> None: ...


async def take_turn(conversation: Conversation) -> None:
    while upcoming := await conversation.next_step():
        turn, step = upcoming
        said = step if isinstance(step, Said) else await _reply_to(step, turn, conversation)
        await conversation.record(said)
        if said.purpose == "turn" and not said.correction:
            return


async def _reply_to(ask: Ask, turn: Turn, conversation: Conversation) -> Said:
    response = await conversation.complete(turn, ask)
    said = await run_checks(judge, turn, ask, response)
    usage, size = response.usage, size_of_prompt(ask.chat)
    is_answer = said.purpose == "turn" and not (said.calls or said.correction)
    if is_answer and (check := check_question(turn, said)):
        verdict = await conversation.complete(turn, check)
        said = checked(turn, said, label_in(verdict.message.text))
        usage, size = usage + verdict.usage, size + size_of_prompt(check.chat)
    return paid_for(said, usage, size)


def paid_for(said: Said, usage: TokenUsage, prompt_size: int) -> Said:
    return said.model_copy(
        update={"usage": Usage.model_validate(usage, from_attributes=True), "prompt_size": prompt_size}
    )
