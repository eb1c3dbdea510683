"""Puts a host's reply together from its lines."""

import orjson

from corral.api.chat import ModelResponse, ToolCall, joined
from corral.api.v1.checkpoint_pb2 import Delta
from corral.api.v1.common_pb2 import Usage
from corral.common.answer_memory import AnswerMemory
from corral.inference.ollama_chat import read_responses, response_line

OVERFLOW = "context_overflow"
"""The `done_reason` of a stored attempt that did not fit the window."""


class Reply:
    def __init__(self) -> None:
        self._pieces: list[ModelResponse] = []
        self._memory = AnswerMemory()

    def add(self, lines: str) -> Delta:
        """Takes in some lines, and returns the text that they add."""
        self._memory.keep(len(lines))
        self._pieces.append(added := joined(read_responses(lines)))
        return Delta(content=added.message.text, thinking=added.message.thinking)

    @property
    def _last(self) -> ModelResponse:
        return self._pieces[-1] if self._pieces else ModelResponse()

    @property
    def done_reason(self) -> str:
        return self._last.finish_reason or "stop"

    @property
    def usage(self) -> Usage:
        usage = self._last.usage
        return Usage(
            prompt_tokens=usage.prompt_tokens,
            output_tokens=usage.output_tokens,
            host_seconds=usage.host_seconds,
        )

    @property
    def message_json(self) -> str:
        """A stored format."""
        whole = joined(self._pieces)
        extras = {
            "thinking": whole.message.thinking,
            "tool_calls": [_without_chance(call) for call in whole.message.all(ToolCall)],
            "logprobs": whole.logprobs and orjson.loads(response_line(whole))["logprobs"],
        }
        message = {"role": "assistant", "content": whole.message.text}
        return orjson.dumps(message | {key: value for key, value in extras.items() if value}).decode()


def _without_chance(call: ToolCall) -> dict[str, object]:
    """Hosts make up ids and shuffle arguments, and either would change the next call's key."""
    arguments = orjson.Fragment(orjson.dumps(call.arguments, option=orjson.OPT_SORT_KEYS))
    return {"function": {"name": call.name, "arguments": arguments}}
