"""A run's calls to its model. They go through the checkpoint service, which stores each answer."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from corral.agent.decisions.prompting import AskModel, Compact
from corral.agent.run.unfinished import UnderWay, UnfinishedReply
from corral.agent.state.records import ModelReply, Step, attempts_in, origin_of
from corral.agent.state.run import Run
from corral.agent.turn.loop import paid_for
from corral.agent.turn.showing import visible_text
from corral.agent.turn.state import ModelRequest, Turn
from corral.api.agents import Options
from corral.api.chat import Chat, ModelResponse
from corral.api.errors import CorralError
from corral.api.v1 import checkpoint_pb2, common_pb2
from corral.common.peers import Peers, streaming
from corral.inference.completions import complete_request, response_in
from corral.inference.ollama_chat import options_body, read_options
from corral.inference.prompt_size import size_of_prompt
from corral.inference.thinking import ThinkingStream, tags_in_question


class RunConversation:
    """Connects the turn loop to a run. Each reply is stored as a step before the next call is decided."""

    def __init__(
        self,
        run: Run,
        first: AskModel,
        next_action: Callable[[], Awaitable[object]],
        store: Callable[[Sequence[Step]], Awaitable[Run]],
        peers: Peers,
        under_way: UnderWay,
    ) -> None:
        self._run, self._next_action, self._store = run, next_action, store
        self._peers, self._display, self._under_way = peers, under_way.display, under_way
        self._first: AskModel | None = first
        self._origin: dict[str, object] = {}

    async def next_step(self) -> tuple[Turn, ModelRequest | ModelReply] | None:
        action, self._first, self._origin = self._first or await self._next_action(), None, {}
        self._under_way.reply = UnfinishedReply(len(self._run.steps))
        return (action.turn, action.step) if isinstance(action, AskModel) else None

    async def complete(self, turn: Turn, ask: ModelRequest) -> ModelResponse:
        request = complete_request(_sampled(ask, self._run.task.options), turn.model.name, turn.model.digest)
        if not ask.shared:  # with a salt, each run gets a fresh sample, and a resumed one pays nothing twice
            request.salt, request.attempt = self._run.id, len(turn.rejected)
        if self._run.task.schedule or (self._run.task.parent and self._run.task.parent.scheduled):
            request.priority = common_pb2.PRIORITY_SCHEDULED
        request.stream = True
        if visible := visible_text(turn, ask):
            self._display.reset()
        unfinished, size = self._under_way.reply, size_of_prompt(ask.chat)
        stream = ThinkingStream(ask.chat, turn.model.name)
        try:
            async with streaming(self._peers.checkpoint.Complete(request)) as events:
                async for event in events:
                    unfinished.take_in(event, size)
                    # During a check, watchers are still shown the reply that is being checked.
                    if event.HasField("placement") and ask.purpose != "check":
                        self._display.show_placement(event.placement)
                    elif event.HasField("delta") and visible:
                        thinking, text = stream.feed(event.delta.content, event.delta.thinking)
                        self._show(visible(text) if text else "", thinking)
        except CorralError:
            self._display.reset()
            self._under_way.reply = UnfinishedReply(unfinished.index)
            raise
        stream.flush()  # what it held back is shown once the reply is judged
        self._origin = self._origin or _origin_of(event.answer)
        self._under_way.failed_attempts += attempts_in(event.answer.placement)
        return response_in(event.answer, tags_in_question(ask.chat))

    def _show(self, text: str, thinking: str) -> None:
        self._display.show(text, thinking)
        self._under_way.reply.shown.append(text)
        self._under_way.reply.thinking.append(thinking)

    async def record(self, reply: ModelReply) -> None:
        if reply.purpose == "turn":
            self._display.settle_on("" if reply.correction else reply.text)
        index = len(self._run.steps)
        calls = [call.model_copy(update={"id": f"call_{index}_{n}"}) for n, call in enumerate(reply.calls)]
        made = {"calls": tuple(calls), "failed_attempts": tuple(self._under_way.failed_attempts)}
        self._run = await self._store([reply.model_copy(update=self._origin | made)])
        self._under_way.failed_attempts.clear()


def _sampled(ask: ModelRequest, options: Options | None) -> Chat:
    """The chat with the run's sampling options. corral's own side questions keep their fixed ones."""
    if options is None or ask.expecting == "label":
        return ask.chat
    merged = options_body(ask.chat.sampling) | options.model_dump(exclude_none=True)
    return replace(ask.chat, sampling=read_options(merged))


async def summarise(action: Compact, run_id: str, peers: Peers) -> list[Step]:
    if (chat := action.compaction.question) is None:
        return [action.compaction.outcome()]
    request = complete_request(chat, action.model.name, action.model.digest)
    request.salt = run_id  # so that the stored summary is deleted with the run
    try:
        answer = [event async for event in peers.checkpoint.Complete(request)][-1].answer
    except CorralError as error:
        return [action.compaction.outcome(failure=error.message)]
    response = response_in(answer)
    reply = ModelReply(purpose="summary", raw=response.message.text).model_copy(update=_origin_of(answer))
    return [paid_for(reply, response.usage, size_of_prompt(chat)), action.compaction.outcome(reply.raw)]


def _origin_of(answer: checkpoint_pb2.Answer) -> dict[str, object]:
    return origin_of(answer.placement) | {"reused": answer.reused}
