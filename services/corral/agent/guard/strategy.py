"""The strategy of the chat routes: the client's own request first, and ours only if the reply falls short."""

from dataclasses import replace

from corral.agent.guard.second_look import completed, does_not_fit
from corral.agent.state.records import ModelReply
from corral.agent.turn.guided.job import Job, NextStep
from corral.agent.turn.loop import unguided_strategy_for
from corral.agent.turn.state import ModelRequest, Turn
from corral.api.chat import Chat

DRAFT = "draft"


class GuardStrategy:
    def __init__(self, chat: Chat, turn: Turn) -> None:
        self.chat = chat
        self.starts_as_sent = "tools" in turn.model.capabilities and not turn.must_call
        self._otherwise = unguided_strategy_for(turn.model)

    def next_step(self, turn: Turn) -> ModelRequest | ModelReply:
        if turn.must_call or not turn.model.guided:
            return self._ask(turn)
        job = Job(turn)
        try:
            draft = job.ask(replace(self._ask(turn), purpose=DRAFT)).model_copy(update={"purpose": "turn"})
            if draft.correction or not draft.calls:
                return draft
            if does_not_fit(job, draft.calls):
                return self._ask_without_tools(turn)
            return draft.model_copy(update={"calls": completed(job, draft.calls)})
        except NextStep as unasked:
            return unasked.step

    def _ask(self, turn: Turn) -> ModelRequest:
        if self.starts_as_sent and not turn.rejected:
            return ModelRequest(self.chat, "anything")
        return self._with_client_settings(self._otherwise.next_step(turn))

    def _ask_without_tools(self, turn: Turn) -> ModelRequest:
        return self._with_client_settings(self._otherwise.next_step(replace(turn, offered=(), rejected=())))

    def _with_client_settings(self, ask: ModelRequest) -> ModelRequest:
        ours, theirs = ask.chat, self.chat
        think = theirs.think if ours.think is None else ours.think
        chat = replace(theirs, messages=ours.messages, tools=ours.tools, output=ours.output, think=think)
        return replace(ask, chat=chat)
