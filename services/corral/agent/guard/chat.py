"""One guarded chat call: the turn loop on a client's messages, answered in the shape of a host's reply."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Any

from corral.agent import metrics, salvage
from corral.agent.guard.limits import check_limits
from corral.agent.guard.strategy import GuardStrategy
from corral.agent.guard.transcript import turn_of
from corral.agent.setup.models import traits_of
from corral.agent.state.records import Call, ModelReply
from corral.agent.turn.loop import take_turn
from corral.agent.turn.showing import visible_text
from corral.agent.turn.state import ModelRequest, Turn
from corral.api.chat import Chat, ModelResponse, TokenUsage, ToolCall, assistant, joined
from corral.api.errors import Code, CorralError
from corral.api.v1 import agent_pb2, checkpoint_pb2
from corral.api.v1.common_pb2 import Placement
from corral.api.v1.gateway_pb2 import InferRequest, InferResponse, ResolveRequest, ResolveResponse
from corral.common.json_schema.scheduling import run_checks
from corral.common.jsontext import parse_object
from corral.common.names import canonical_model
from corral.common.peers import Peers, streaming
from corral.common.runtime import Runtime
from corral.common.tasks import cancel_all
from corral.inference.fallback import with_fallback
from corral.inference.ollama_chat import client_json, read_request, read_responses, response_line
from corral.inference.thinking import ThinkingStream, tags_in_question, with_thinking_apart

_RETRIES = 2


async def guarded_replies(
    request: agent_pb2.GuardChatRequest, runtime: Runtime
) -> AsyncGenerator[InferResponse, None]:
    chat = read_request(parse_object(request.call.body_json, "The body"))
    opening = next((message.text for message in chat.messages if message.role != "system"), "")
    await run_checks(check_limits, chat)
    wanted = ResolveRequest(model=request.call.model, body_json="{}", conversation=opening, for_client=True)
    answer = partial(_replies_of, request, chat, runtime)
    async with aclosing(with_fallback(runtime.peers, wanted, answer)) as replies:
        async for reply in replies:
            yield reply


async def _replies_of(
    request: agent_pb2.GuardChatRequest, chat: Chat, runtime: Runtime, resolved: ResolveResponse
) -> AsyncGenerator[InferResponse, None]:
    model = traits_of(resolved, runtime.config)
    turn = turn_of(chat, model, runtime.config.agent, must_call=request.require_call)
    await run_checks(partial(salvage.compile_patterns, streaming=request.call.stream), turn.schemas)
    if canonical_model(resolved.model) != canonical_model(request.call.model):
        request.call.model = resolved.model  # each retry must reach the model that the turn is set up for
    conversation = _Conversation(request, turn, GuardStrategy(chat, turn), runtime.peers)
    work = asyncio.create_task(conversation.run())
    try:
        while isinstance(reply := await conversation.replies.get(), InferResponse):
            yield reply
        if reply:
            raise reply
    finally:
        await cancel_all([work])


class _Conversation:
    """Drives the turn loop for one chat call, and queues the pieces of the reply for the client."""

    def __init__(
        self, request: agent_pb2.GuardChatRequest, turn: Turn, strategy: GuardStrategy, peers: Peers
    ) -> None:
        self._request, self._call, self._peers = request, request.call, peers
        self._turn, self._strategy = turn, strategy
        self._source = tags_in_question(strategy.chat)
        self.replies: asyncio.Queue[InferResponse | Exception | None] = asyncio.Queue(1)
        """What to send the client, and last how the call ended."""
        self._responses: list[ModelResponse] = []
        """The model's attempts at the reply, without its answers to corral's own side questions."""
        self._host_seconds = 0.0
        self._last_reply = ModelReply()
        self._placement, self._begun = Placement(), False
        self._shown, self._thinking_was_sent = "", False

    async def run(self) -> None:
        try:
            await take_turn(self)
            await self._send(self._last_piece())
        except Exception as error:
            await self.replies.put(error)
        else:
            await self.replies.put(None)

    async def next_step(self) -> tuple[Turn, ModelRequest | ModelReply] | None:
        turn = self._turn
        return (
            None
            if len(turn.rejected) > _RETRIES
            else (turn, await run_checks(self._strategy.next_step, turn))
        )

    async def record(self, reply: ModelReply) -> None:
        if reply.purpose != "turn":
            self._turn = replace(self._turn, short_answers=(*self._turn.short_answers, reply))
            return
        metrics.count_reply(reply)
        if reply.correction:
            self._turn = replace(self._turn, rejected=(*self._turn.rejected, reply), short_answers=())
        self._last_reply = reply

    async def complete(self, turn: Turn, ask: ModelRequest) -> ModelResponse:
        # What has been sent cannot be taken back, so a retry shows nothing until it is judged.
        is_shown = self._call.stream and not self._shown and not turn.rejected
        pieces: list[ModelResponse] = []
        failure = ""
        try:
            await self._relay(ask, pieces, visible_text(turn, ask) if is_shown else None)
        except CorralError as error:
            if error.reason != "model_output":
                raise
            failure = error.message
        whole = joined(pieces)
        response = replace(whole, message=with_thinking_apart(whole.message, self._source), failure=failure)
        thinking_chars = len(whole.message.text) - len(response.message.text)
        if is_shown and thinking_chars and self._shown and whole.message.text.startswith(self._shown):
            # With no opening tag, the thinking went out as text. It is no part of the answer so far.
            self._shown, self._thinking_was_sent = self._shown[thinking_chars:], True
        self._host_seconds += response.usage.host_seconds
        if ask.expecting != "label":
            self._responses.append(response)
        return response

    async def _relay(
        self, ask: ModelRequest, pieces: list[ModelResponse], visible: Callable[[str], str] | None
    ) -> None:
        is_as_sent = ask.chat is self._strategy.chat
        body = self._call.body_json if is_as_sent else client_json(self._with_client_load_options(ask.chat))
        call = InferRequest(
            model=self._call.model, body_json=body, stream=bool(visible), priority=self._call.priority
        )
        reusing, thinking_tags = self._request.reuse, ThinkingStream(self._strategy.chat, self._call.model)
        rpc: Any = (
            self._peers.checkpoint.ReuseChat(checkpoint_pb2.ReuseChatRequest(call=call))
            if reusing
            else self._peers.gateway.Infer(call)
        )
        async with streaming(rpc) as responses:
            async for response in responses:
                response = response.reply if reusing else response
                if response.HasField("placement") and ask.expecting != "label":
                    self._placement = response.placement
                pieces += (added := read_responses(response.lines))
                if visible:
                    delta = joined(added).message
                    thinking, text = thinking_tags.feed(delta.text, delta.thinking)
                    await self._show(visible(text), thinking)
        thinking_tags.flush()  # what it held back goes out with the last piece

    def _with_client_load_options(self, chat: Chat) -> Chat:
        """The chat with the client's load options: a side question with another `num_ctx` would reload the
        model.
        """
        sampling = replace(chat.sampling, other=self._strategy.chat.sampling.other)
        return replace(chat, sampling=sampling)

    async def _show(self, text: str, thinking: str) -> None:
        self._shown, self._thinking_was_sent = self._shown + text, self._thinking_was_sent or bool(thinking)
        if text or thinking:
            await self._send(ModelResponse(assistant(text, thinking)))

    def _last_piece(self) -> ModelResponse:
        """The end of the reply: its calls, the text not yet sent, and the usage."""
        reply, first, kept = self._last_reply, self._responses[0], self._responses[-1]
        calls = () if reply.correction else reply.calls
        if not calls and self._turn.rejected and first.message.text.strip() and self._strategy.starts_as_sent:
            kept, text = first, first.message.text
        elif reply.correction:
            if kept.failure:
                raise CorralError(Code.ABORTED, kept.failure, {"reason": "model_output"})
            text = kept.message.text
        else:
            text = reply.text
        thinking = "" if self._thinking_was_sent else kept.message.thinking
        return ModelResponse(
            assistant(
                _not_yet_shown(text, self._shown), thinking, [self._for_client(call) for call in calls]
            ),
            kept.finish_reason or "stop",
            self._usage(kept),
            kept.logprobs if self._strategy.chat.logprobs else (),
        )

    def _for_client(self, call: Call) -> ToolCall:
        """The call with an id, unless answers are reused: a random id would make the next chat miss."""
        made_up = "" if self._request.reuse else f"call_{secrets.token_hex(4)}"
        return ToolCall(call.name, call.arguments, call.id or made_up)

    def _usage(self, kept: ModelResponse) -> TokenUsage:
        """The tokens of one prompt and one reply, since a client judges how full its window is by them.

        The gateway still charges the team for every attempt.
        """
        asked = next((each.usage for each in self._responses if each.usage.prompt_tokens), kept.usage)
        tokens, seconds = kept.usage.output_tokens, kept.usage.output_seconds
        return replace(asked, output_tokens=tokens, output_seconds=seconds, host_seconds=self._host_seconds)

    async def _send(self, piece: ModelResponse) -> None:
        placement, self._begun = None if self._begun else self._placement, True
        lines = response_line(replace(piece, model=self._call.model))
        await self.replies.put(InferResponse(placement=placement, lines=lines))


def _not_yet_shown(text: str, shown: str) -> str:
    for whole, part in ((text, shown), (text.lstrip(), shown.lstrip())):
        if whole.startswith(part):
            return whole[len(part) :]
    return ""
