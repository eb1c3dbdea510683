"""The typed chat to and from the checkpoint service, which answers from its store where it can."""

import orjson

from corral.api.chat import Chat, ModelResponse, TokenUsage
from corral.api.v1.checkpoint_pb2 import Answer, CompleteRequest
from corral.inference.ollama_chat import read_finish_reason, read_logprobs, read_message, request_json
from corral.inference.thinking import with_thinking_apart


def complete_request(chat: Chat, model: str, digest: str = "") -> CompleteRequest:
    return CompleteRequest(model=model, digest=digest, body_json=request_json(chat))


def response_in(answer: Answer, source: str = "") -> ModelResponse:
    """`source` is as for `split_thinking`."""
    stored, usage = orjson.loads(answer.message_json or "{}"), answer.usage
    return ModelResponse(
        with_thinking_apart(read_message(stored), source),
        read_finish_reason(answer.done_reason),
        TokenUsage(usage.prompt_tokens, usage.output_tokens, usage.host_seconds),
        read_logprobs(stored.get("logprobs")),
        answer.failure,
    )
