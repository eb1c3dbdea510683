"""A run's calls to its model, through the store."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from corral.agent.decisions.prompting import AskModel, Compact
from corral.agent.run.unfinished import UnderWay, UnfinishedReply
from corral.agent.state.records import ModelReply, Step, attempts_in, origin_of
from corral.agent.state.run import Run
from corral.agent.turn.loop import paid_for
from corral.agent.turn.showing import visible_text
from corral.agent.turn.state import Ask, Turn
from corral.api.agents import Options
from corral.api.chat import Chat, ModelResponse
from corral.api.errors import CorralError
from corral.api.v1 import agent_pb2 as pb
from corral.api.v1 import checkpoint_pb2, common_pb2
from corral.common.peers import Peers, streaming
from corral.inference.completions import complete_request, response_in
from corral.inference.ollama_chat import options_body, read_options
from corral.inference.prompt_size import size_of_prompt
from corral.inference.thinking import ThinkingStream


class Display:
    """What the watchers have been shown of the reply that is being written."""

    def __init__(self, run_id: str, tell: Callable[[pb.RunEvent], None]) -> None:
        self._run_id = run_id
        self._tell = tell
        self._pieces: list[str] = []
        self._thought = False
        self._stream = ThinkingStream()

    def pass_on(self, event: checkpoint_pb2.CompleteResponse, visible: Callable[[str], str] | None) -> str:
        """Returns the text that it has shown."""
        if event.HasField("placement"):
            self._tell(pb.RunEvent(run_id=self._run_id, placement=event.placement))
        if not (visible and event.HasField("delta")):
            return ""
        thinking, text = self._stream.feed(event.delta.content)
        if thinking := event.delta.thinking + thinking:
            self._thought = True
            self._tell(pb.RunEvent(run_id=self._run_id, thinking=thinking))
        self._show(shown := visible(text) if text else "")
        return shown

    def settle_on(self, text: str) -> None:
        """Shows what was held back; or, if what was shown is not how `text` begins, starts again."""
        shown = "".join(self._pieces).strip()
        if not text.strip().startswith(shown):
            self.reset()
            self._show(text)
        elif shown != text.strip():
            self._show(text.lstrip()[len("".join(self._pieces).lstrip()) :])
        self._pieces, self._thought = [], False

    def reset(self) -> None:
        self._stream = ThinkingStream()
        if self._pieces or self._thought:
            self._pieces, self._thought = [], False
            self._tell(pb.RunEvent(run_id=self._run_id, reset=True))

    def _show(self, text: str) -> None:
        if text:
            self._pieces.append(text)
            self._tell(pb.RunEvent(run_id=self._run_id, delta=text))


class RunConversation:
    """A run's turn. Each reply is a step, stored before the next question is decided."""

    def __init__(
        self,
        run: Run,
        first: AskModel,
        next_action: Callable[[], Awaitable[object]],
        store: Callable[[Sequence[Step]], Awaitable[Run]],
        peers: Peers,
        display: Display,
        under_way: UnderWay,
    ) -> None:
        self._run, self._next_action, self._store = run, next_action, store
        self._peers, self._display, self._under_way = peers, display, under_way
        self._first: AskModel | None = first
        self._origin: dict[str, object] = {}

    async def next_step(self) -> tuple[Turn, Ask | ModelReply] | None:
        action, self._first, self._origin = self._first or await self._next_action(), None, {}
        self._under_way.reply = UnfinishedReply(len(self._run.steps))
        return (action.turn, action.step) if isinstance(action, AskModel) else None

    async def complete(self, turn: Turn, ask: Ask) -> ModelResponse:
        request = complete_request(_sampled(ask, self._run.task.options), turn.model.name, turn.model.digest)
        if not ask.shared:  # with a salt, each run gets a fresh sample, and a resumed one pays nothing twice
            request.salt, request.attempt = self._run.id, len(turn.rejected)
        if self._run.task.schedule or (self._run.task.parent and self._run.task.parent.scheduled):
            request.priority = common_pb2.PRIORITY_SCHEDULED
        request.stream = True
        if visible := visible_text(turn, ask):
            self._display.reset()
        reply, size = self._under_way.reply, size_of_prompt(ask.chat)
        try:
            async with streaming(self._peers.checkpoint.Complete(request)) as events:
                async for event in events:
                    reply.take_in(event, size)
                    if ask.purpose != "check":  # to watchers, the reply is still the one that is checked
                        reply.shown.append(self._display.pass_on(event, visible))
        except CorralError:
            self._display.reset()
            self._under_way.reply = UnfinishedReply(reply.index)
            raise
        self._origin = self._origin or _origin_of(event.answer)
        self._under_way.failed_attempts += attempts_in(event.answer.placement)
        return response_in(event.answer)

    async def record(self, said: ModelReply) -> None:
        if said.purpose == "turn":
            self._display.settle_on("" if said.correction else said.text)
        index = len(self._run.steps)
        calls = [call.model_copy(update={"id": f"call_{index}_{n}"}) for n, call in enumerate(said.calls)]
        made = {"calls": tuple(calls), "failed_attempts": tuple(self._under_way.failed_attempts)}
        self._run = await self._store([said.model_copy(update=self._origin | made)])
        self._under_way.failed_attempts.clear()


def _sampled(ask: Ask, options: Options | None) -> Chat:
    """The run's options are for its replies. corral's own small questions keep theirs."""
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
    said = ModelReply(purpose="summary", raw=response.message.text).model_copy(update=_origin_of(answer))
    return [paid_for(said, response.usage, size_of_prompt(chat)), action.compaction.outcome(said.raw)]


def _origin_of(answer: checkpoint_pb2.Answer) -> dict[str, object]:
    return origin_of(answer.placement) | {"reused": answer.reused}
