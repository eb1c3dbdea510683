"""A run's calls to its model, through the store."""

import json
import math
from collections.abc import Callable
from typing import Any

from corral.agent.history.sizes import size_of_prompt
from corral.agent.prompting import AskModel, Compact
from corral.agent.records import ModelTraits, Said, Step, Usage
from corral.agent.run import Run
from corral.agent.turn.judging import judge
from corral.agent.turn.showing import visible_text
from corral.agent.turn.state import Reply
from corral.api.errors import CorralError
from corral.api.v1 import agent_pb2 as pb
from corral.api.v1 import checkpoint_pb2, common_pb2
from corral.common.jsontext import to_json
from corral.common.peers import Peers, streaming


def reply_of(message: dict[str, Any], done_reason: str, failure: str = "") -> Reply:
    functions = [call.get("function") or {} for call in message.get("tool_calls") or ()]
    logprobs = [each["logprob"] for each in message.get("logprobs") or ()]
    return Reply(
        confidence=math.exp(sum(logprobs)) if logprobs else 0,
        content=message.get("content") or "",
        thinking=message.get("thinking") or "",
        calls=[(function.get("name") or "", function.get("arguments")) for function in functions],
        cut_off=done_reason == "length",
        failure=failure,
    )


class Display:
    """What the watchers have been shown of the reply that is being written."""

    def __init__(self, run_id: str, tell: Callable[[pb.RunEvent], None]) -> None:
        self._run_id = run_id
        self._tell = tell
        self._pieces: list[str] = []
        self._thought = False

    def pass_on(self, event: checkpoint_pb2.CompleteResponse, visible: Callable[[str], str]) -> None:
        if event.HasField("placement"):
            self._tell(pb.RunEvent(run_id=self._run_id, placement=event.placement))
        if event.delta.thinking:
            self._thought = True
            self._tell(pb.RunEvent(run_id=self._run_id, thinking=event.delta.thinking))
        if event.delta.content:
            self._show(visible(event.delta.content))

    def settle_on(self, text: str) -> None:
        """Shows what was held back; or, if what was shown is not how `text` begins, starts again."""
        shown = "".join(self._pieces).strip()
        if not text.strip().startswith(shown):
            self.reset()
            self._show(text)
        elif shown != text.strip():
            self._show(text.lstrip()[len("".join(self._pieces).lstrip()) :])

    def reset(self) -> None:
        if self._pieces or self._thought:
            self._pieces, self._thought = [], False
            self._tell(pb.RunEvent(run_id=self._run_id, reset=True))

    def _show(self, text: str) -> None:
        if text:
            self._pieces.append(text)
            self._tell(pb.RunEvent(run_id=self._run_id, delta=text))


async def take_turn(run: Run, move: AskModel, peers: Peers, display: Display) -> Said:
    if call := move.ask.foregone:
        said = judge(move.turn, move.ask, Reply(calls=[(call.name, call.arguments)]))
    else:
        said = await _ask(run, move, peers, display)
    calls = [
        call.model_copy(update={"id": f"call_{len(run.steps)}_{n}"}) for n, call in enumerate(said.calls)
    ]
    return said.model_copy(update={"calls": tuple(calls)})


async def _ask(run: Run, move: AskModel, peers: Peers, display: Display) -> Said:
    request = _request(move.turn.model, move.ask.body)
    # Salted, so that each run gets a fresh sample, and a resumed one pays for nothing twice.
    request.salt, request.stream = run.id, True
    request.attempt = len(move.turn.rejected)
    if run.task.schedule:
        request.priority = common_pb2.PRIORITY_SCHEDULED
    visible = visible_text(move.turn, move.ask)
    try:
        async with streaming(peers.checkpoint.Complete(request)) as events:
            async for event in events:
                display.pass_on(event, visible)
    except CorralError:
        display.reset()
        raise
    said = judge(move.turn, move.ask, _reply(event.answer))
    display.settle_on("" if said.correction else said.text)
    return _paid_for(said, event.answer, move.prompt_size)


async def summarise(move: Compact, peers: Peers) -> list[Step]:
    if (body := move.compaction.question) is None:
        return [move.compaction.outcome()]
    try:
        events = [event async for event in peers.checkpoint.Complete(_request(move.model, body))]
    except CorralError as error:
        return [move.compaction.outcome(failure=error.message)]
    answer = events[-1].answer
    said = _paid_for(Said(purpose="summary", raw=_reply(answer).content), answer, size_of_prompt(body))
    return [said, move.compaction.outcome(said.raw)]


def _request(model: ModelTraits, body: dict[str, Any]) -> checkpoint_pb2.CompleteRequest:
    return checkpoint_pb2.CompleteRequest(model=model.name, digest=model.digest, body_json=to_json(body))


def _reply(answer: checkpoint_pb2.Answer) -> Reply:
    return reply_of(json.loads(answer.message_json or "{}"), answer.done_reason, answer.failure)


def _paid_for(said: Said, answer: checkpoint_pb2.Answer, prompt_size: int) -> Said:
    usage = Usage(
        prompt_tokens=answer.usage.prompt_tokens,
        output_tokens=answer.usage.output_tokens,
        host_seconds=answer.usage.host_seconds,
    )
    made = {"host": answer.placement.host, "host_reason": answer.placement.reason, "reused": answer.reused}
    return said.model_copy(update={**made, "usage": usage, "prompt_size": prompt_size})
