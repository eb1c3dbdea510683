"""The store's events as the lines of an Ollama chat answer."""

import json
from collections.abc import AsyncGenerator, AsyncIterator

from corral.api.errors import Code, CorralError
from corral.api.v1.checkpoint_pb2 import CompleteResponse
from corral.api.v1.common_pb2 import Placement
from corral.api.v1.gateway_pb2 import InferResponse
from corral.common.replies import chat_line


async def as_chat(model: str, events: AsyncIterator[CompleteResponse]) -> AsyncGenerator[InferResponse, None]:
    placement: Placement | None = None
    streamed = False
    async for event in events:
        if event.HasField("placement"):
            placement = event.placement
        elif event.HasField("delta"):
            delta = {"content": event.delta.content, "thinking": event.delta.thinking}
            yield InferResponse(placement=None if streamed else placement, lines=chat_line(model, delta))
            streamed = True
    answer = event.answer
    if answer.failure:
        raise CorralError(Code.ABORTED, answer.failure, {"reason": "model_output"})
    message = json.loads(answer.message_json)
    logprobs = {"logprobs": message.pop("logprobs")} if "logprobs" in message else {}
    line = chat_line(
        model,
        {"tool_calls": message.get("tool_calls")} if streamed else message,
        done_reason=answer.done_reason,
        prompt_eval_count=answer.usage.prompt_tokens,
        eval_count=answer.usage.output_tokens,
        total_duration=round(answer.usage.host_seconds * 1e9),
        **logprobs,
    )
    placement = Placement(host=answer.placement.host, reason="stored") if answer.reused else answer.placement
    yield InferResponse(placement=None if streamed else placement, lines=line)
