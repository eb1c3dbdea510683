"""Answers a chat from the store: for corral's own services, and for a client that asked for reuse."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass, replace

import orjson

from corral.api.chat import ModelResponse, TokenUsage, ToolCall, assistant
from corral.api.errors import Code, CorralError
from corral.api.v1.checkpoint_pb2 import Answer, CompleteRequest, CompleteResponse
from corral.api.v1.common_pb2 import Placement, Priority
from corral.api.v1.gateway_pb2 import (
    ENDPOINT_CHAT,
    InferRequest,
    InferResponse,
    ResolveRequest,
    ResolveResponse,
)
from corral.checkpoint.keys import KeyedCall, body_for_attempt, body_with_window
from corral.checkpoint.replies import OVERFLOW
from corral.checkpoint.store import Store
from corral.checkpoint.window import ran_out_of_window
from corral.common.errors import invalid
from corral.common.names import canonical_model
from corral.common.peers import Peers
from corral.common.trust import current_caller
from corral.inference.fallback import with_fallback
from corral.inference.ollama_chat import read_finish_reason, read_logprobs, read_message, response_line


@dataclass
class Completer:
    _peers: Peers
    _store: Store

    async def complete(self, request: CompleteRequest) -> AsyncGenerator[CompleteResponse, None]:
        if request.attempt < 0:
            raise invalid("`attempt` is negative; the first try is 0.")
        resolved = await self._peers.gateway.Resolve(_to_resolve(request))
        call = _call_for(resolved, request.salt, request.attempt)
        call = replace(call, keeps_request=not current_caller().service)
        completing = self._events(call, _window_of(resolved), request.priority, request.stream)
        del request, resolved  # the call may wait for long, and has a copy of the body
        async with aclosing(completing) as events:
            async for event in events:
                yield event

    def reuse(self, request: InferRequest) -> AsyncGenerator[InferResponse, None]:
        asked, priority, stream = request.model, request.priority, request.stream

        def answer(resolved: ResolveResponse) -> AsyncGenerator[InferResponse, None]:
            model = resolved.model if canonical_model(resolved.model) != canonical_model(asked) else asked
            first = _window_of(resolved)
            windows: list[int] = list(resolved.windows) if first else [0]
            return self._reuse(_call_for(resolved), first, windows, model, priority, stream)

        return with_fallback(self._peers, _to_resolve(request, for_client=True), answer)

    async def _reuse(
        self,
        call: KeyedCall,
        first: int,
        windows: list[int],
        model: str,
        priority: Priority.ValueType,
        stream: bool,
    ) -> AsyncGenerator[InferResponse, None]:
        """The window grows as for any chat. Each size has its own key, since the host receives it."""
        if windows != [first] and len(call.body) > first:  # a shorter body fits the first for certain
            windows = await self._window_with_answer(call, sorted({first, *windows})) or windows
        for window in windows:
            if window != first:
                call = replace(call, body=body_with_window(call.body, window))
            begun = False
            try:
                async with aclosing(self._events(call, window, priority, stream)) as events:
                    async for reply in _as_chat(model, events):
                        begun = True
                        yield reply
                return
            except CorralError as error:
                if begun or error.reason != OVERFLOW or window == windows[-1]:
                    raise

    async def _window_with_answer(self, call: KeyedCall, windows: list[int]) -> list[int]:
        for window in windows:
            if await self._store.has(replace(call, body=body_with_window(call.body, window))):
                return [window]
        return []

    async def _events(
        self, call: KeyedCall, num_ctx: int, priority: Priority.ValueType, stream: bool
    ) -> AsyncGenerator[CompleteResponse, None]:
        async with aclosing(self._store.complete(call, priority, stream=stream)) as events:
            async for event in events:
                if event.answer.done_reason == OVERFLOW:  # a batch has stored it as a failed attempt
                    raise CorralError(Code.INVALID_ARGUMENT, event.answer.failure, {"reason": OVERFLOW})
                if event.HasField("answer") and num_ctx:
                    _mark_if_cut_off(event.answer, call, num_ctx)
                yield event


def _to_resolve(request: CompleteRequest | InferRequest, *, for_client: bool = False) -> ResolveRequest:
    return ResolveRequest(
        endpoint=ENDPOINT_CHAT,
        model=request.model,
        body_json=request.body_json,
        digest=request.digest,
        for_client=for_client,
    )


def _window_of(resolved: ResolveResponse) -> int:
    """0 if it is unknown. No answer can then be judged by it."""
    return 0 if resolved.window_unknown else resolved.num_ctx


def _call_for(resolved: ResolveResponse, salt: str = "", attempt: int = 0) -> KeyedCall:
    body = body_for_attempt(resolved.body_json, salt, attempt)
    team = current_caller().team
    return KeyedCall(team, salt, attempt, resolved.digest, body, resolved.model, resolved.tool_call_ids_json)


def _mark_if_cut_off(answer: Answer, call: KeyedCall, num_ctx: int) -> None:
    tokens = answer.usage.prompt_tokens + answer.usage.output_tokens
    if tokens < num_ctx:  # spares parsing the body
        return
    if ran_out_of_window(orjson.loads(call.body), answer.done_reason, tokens):
        answer.done_reason = "length"


async def _as_chat(
    model: str, events: AsyncIterator[CompleteResponse]
) -> AsyncGenerator[InferResponse, None]:
    placement: Placement | None = None
    streamed = False
    async for event in events:
        if event.HasField("placement"):
            placement = event.placement
        elif event.HasField("delta"):
            piece = ModelResponse(assistant(event.delta.content, event.delta.thinking), model=model)
            yield InferResponse(placement=None if streamed else placement, lines=response_line(piece))
            streamed = True
    answer = event.answer
    if answer.failure:
        raise CorralError(Code.ABORTED, answer.failure, {"reason": "model_output"})
    stored = orjson.loads(answer.message_json)
    message = read_message(stored)
    last = ModelResponse(
        assistant(calls=message.all(ToolCall)) if streamed else message,
        read_finish_reason(answer.done_reason),
        TokenUsage(answer.usage.prompt_tokens, answer.usage.output_tokens, answer.usage.host_seconds),
        read_logprobs(stored.get("logprobs")),
        model=model,
    )
    placement = Placement(host=answer.placement.host, reason="stored") if answer.reused else answer.placement
    yield InferResponse(placement=None if streamed else placement, lines=response_line(last))
