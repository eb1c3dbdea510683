"""One guarded chat call: the turn loop on a client's messages, answered in the shape of a host's reply."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from typing import Any

from corral.agent import metrics, salvage
from corral.agent.guard.limits import check_limits
from corral.agent.guard.strategy import GuardStrategy
from corral.agent.guard.transcript import turn_of
from corral.agent.preparing import traits_of
from corral.agent.records import Said
from corral.agent.turn.loop import take_turn
from corral.agent.turn.native import calling
from corral.agent.turn.showing import visible_text
from corral.agent.turn.state import Ask, Turn
from corral.api.chat import Chat, ModelResponse
from corral.api.errors import Code, CorralError
from corral.api.v1 import agent_pb2, checkpoint_pb2
from corral.api.v1.common_pb2 import Placement
from corral.api.v1.gateway_pb2 import InferRequest, InferResponse, ResolveRequest
from corral.common.jsontext import parse_object, to_json
from corral.common.ollama_chat import message_body, read_message, read_request, read_response, request_json
from corral.common.peers import Peers, streaming
from corral.common.replies import chat_line, merged, parse_lines
from corral.common.runtime import Runtime
from corral.common.tasks import cancel_all

_RETRIES = 2
_SUMMED = ("total_duration", "prompt_eval_count", "prompt_eval_duration", "eval_count", "eval_duration")


async def guarded_replies(
    request: agent_pb2.GuardChatRequest, runtime: Runtime
) -> AsyncGenerator[InferResponse, None]:
    resolved = await runtime.peers.gateway.Resolve(ResolveRequest(model=request.call.model, body_json="{}"))
    body = parse_object(request.call.body_json, "The body")
    model = traits_of(resolved, runtime.config)
    turn = turn_of(chat := read_request(body), model, runtime.config.agent, must_call=request.require_call)
    await asyncio.to_thread(check_limits, chat)
    await asyncio.to_thread(salvage.compile_patterns, turn.schemas, streaming=request.call.stream)
    is_in_order = chat.messages == tuple(map(read_message, body.get("messages") or ()))
    as_sent = to_json(body) if is_in_order else request_json(chat)
    conversation = _Conversation(request, turn, GuardStrategy(chat, turn), as_sent, runtime.peers)
    work = asyncio.create_task(conversation.carry_out())
    try:
        while isinstance(reply := await conversation.replies.get(), InferResponse):
            yield reply
        if reply:
            raise reply
    finally:
        await cancel_all([work])


class _Conversation:
    def __init__(
        self,
        request: agent_pb2.GuardChatRequest,
        turn: Turn,
        strategy: GuardStrategy,
        as_sent: str,
        peers: Peers,
    ) -> None:
        self._request, self._call, self._peers = request, request.call, peers
        self._turn, self._strategy, self._as_sent = turn, strategy, as_sent
        self.replies: asyncio.Queue[InferResponse | Exception | None] = asyncio.Queue(1)
        """What to send the client, and last how the call ended."""
        self._answers: list[dict[str, Any]] = []
        self._responses: list[ModelResponse] = []
        """To the questions that ask for the reply itself."""
        self._said = Said()
        self._placement, self._begun = Placement(), False
        self._shown, self._thought = "", False

    async def carry_out(self) -> None:
        try:
            await take_turn(self)
            await self._send(self._last_line())
        except Exception as error:
            await self.replies.put(error)
        else:
            await self.replies.put(None)

    async def next_step(self) -> tuple[Turn, Ask | Said] | None:
        turn = self._turn
        return None if len(turn.rejected) > _RETRIES else (turn, self._strategy.next_step(turn))

    async def record(self, said: Said) -> None:
        if said.purpose != "turn":
            self._turn = replace(self._turn, asides=(*self._turn.asides, said))
            return
        metrics.count_reply(said)
        if said.correction:
            self._turn = replace(self._turn, rejected=(*self._turn.rejected, said), asides=())
        self._said = said

    async def complete(self, turn: Turn, ask: Ask) -> ModelResponse:
        # What has been sent cannot be taken back, so a retry shows nothing until it is judged.
        is_shown = self._call.stream and not self._shown and not turn.rejected
        lines: list[dict[str, Any]] = []
        failure = ""
        try:
            await self._relay(ask, lines, visible_text(turn, ask) if is_shown else None)
        except CorralError as error:
            if error.reason != "model_output":
                raise
            failure = error.message
        whole = merged(lines)
        response = replace(read_response(whole), failure=failure)
        if ask.expecting == "label":
            self._answers.insert(0, whole)  # it counts, but the reply's own ending stays the last
        else:
            self._answers.append(whole)
            self._responses.append(response)
        return response

    async def _relay(
        self, ask: Ask, lines: list[dict[str, Any]], visible: Callable[[str], str] | None
    ) -> None:
        body = (
            self._as_sent if ask.chat is self._strategy.chat else request_json(self._on_their_load(ask.chat))
        )
        call = InferRequest(
            model=self._call.model, body_json=body, stream=bool(visible), priority=self._call.priority
        )
        reusing = self._request.reuse
        rpc: Any = (
            self._peers.checkpoint.ReuseChat(checkpoint_pb2.ReuseChatRequest(call=call))
            if reusing
            else self._peers.gateway.Infer(call)
        )
        async with streaming(rpc) as responses:
            async for response in responses:
                response = response.reply if reusing else response
                if response.HasField("placement"):
                    self._placement = response.placement
                lines += (added := parse_lines(response.lines))
                if visible:
                    piece = read_response(merged(added)).message
                    await self._show(visible(piece.text), piece.thinking)

    def _on_their_load(self, chat: Chat) -> Chat:
        """A small question with another `num_ctx` than the client's would load the model again."""
        sampling = replace(chat.sampling, other=self._strategy.chat.sampling.other)
        return replace(chat, sampling=sampling)

    async def _show(self, text: str, thinking: str) -> None:
        self._shown, self._thought = self._shown + text, self._thought or bool(thinking)
        if text or thinking:
            await self._send(chat_line(self._call.model, {"content": text, "thinking": thinking}))

    def _last_line(self) -> str:
        said, first, last = self._said, self._responses[0], self._responses[-1]
        calls = () if said.correction else said.calls
        if not calls and self._turn.rejected and first.message.text.strip() and self._strategy.starts_as_sent:
            text = first.message.text
        elif said.correction:
            if last.failure:
                raise CorralError(Code.ABORTED, last.failure, {"reason": "model_output"})
            text = last.message.text
        else:
            text = said.text
        message = message_body(calling(_not_yet_shown(text, self._shown), calls))
        for call, written in zip(calls, message.get("tool_calls", ()), strict=True):
            written.update({"id": call.id} if call.id else {})
        message["thinking"] = "" if self._thought else last.message.thinking
        ending = {key: value for key, value in self._answers[-1].items() if key not in ("message", "model")}
        ending |= {key: sum(answer.get(key, 0) for answer in self._answers) for key in _SUMMED}
        if not self._strategy.chat.logprobs:
            ending.pop("logprobs", None)
        return chat_line(self._call.model, message, **{"done_reason": "stop"} | ending | {"done": True})

    async def _send(self, lines: str) -> None:
        placement, self._begun = None if self._begun else self._placement, True
        await self.replies.put(InferResponse(placement=placement, lines=lines))


def _not_yet_shown(text: str, shown: str) -> str:
    for whole, part in ((text, shown), (text.lstrip(), shown.lstrip())):
        if whole.startswith(part):
            return whole[len(part) :]
    return ""
