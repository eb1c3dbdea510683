"""The turn loop of runs and of the chat routes: ask, judge, and try again until a reply is taken."""

from typing import Protocol

from corral.agent.state.records import ModelReply, ModelTraits, Usage
from corral.agent.turn.checking import check_question, checked
from corral.agent.turn.grammar import GrammarCalls
from corral.agent.turn.guided import Guidance
from corral.agent.turn.judging import judge
from corral.agent.turn.native import NativeCalls
from corral.agent.turn.questions import label_in
from corral.agent.turn.state import ModelRequest, Strategy, Turn
from corral.api.chat import ModelResponse, TokenUsage
from corral.common.json_schema.scheduling import run_checks
from corral.inference.prompt_size import size_of_prompt


def strategy_for(model: ModelTraits) -> Strategy:
    return Guidance() if model.guided else unguided_strategy_for(model)


def unguided_strategy_for(model: ModelTraits) -> NativeCalls | GrammarCalls:
    return NativeCalls() if "tools" in model.capabilities else GrammarCalls()


class Conversation(Protocol):
    """Where a turn's replies come from, and where they are kept."""

    async def next_step(self) -> tuple[Turn, ModelRequest | ModelReply] | None:
        """The turn as it now stands, and its strategy's step. None when the turn cannot go on."""

    async def complete(self, turn: Turn, ask: ModelRequest) -> ModelResponse: ...

    async def record(self, reply: ModelReply) -> None: ...


async def take_turn(conversation: Conversation) -> None:
    while upcoming := await conversation.next_step():
        turn, step = upcoming
        reply = step if isinstance(step, ModelReply) else await _reply_to(step, turn, conversation)
        await conversation.record(reply)
        if reply.purpose == "turn" and not reply.correction:
            return


async def _reply_to(ask: ModelRequest, turn: Turn, conversation: Conversation) -> ModelReply:
    response = await conversation.complete(turn, ask)
    reply = await run_checks(judge, turn, ask, response)
    usage, size = response.usage, size_of_prompt(ask.chat)
    is_answer = reply.purpose == "turn" and not (reply.calls or reply.correction)
    if is_answer and (check := check_question(turn, reply)):
        verdict = await conversation.complete(turn, check)
        reply = checked(turn, reply, label_in(verdict.message.text))
        usage, size = usage + verdict.usage, size + size_of_prompt(check.chat)
    return paid_for(reply, usage, size)


def paid_for(reply: ModelReply, usage: TokenUsage, prompt_size: int) -> ModelReply:
    return reply.model_copy(
        update={"usage": Usage.model_validate(usage, from_attributes=True), "prompt_size": prompt_size}
    )
