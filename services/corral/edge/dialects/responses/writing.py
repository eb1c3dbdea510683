"""The typed reply as a response, or as the events that build one."""

import re
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

import orjson

from corral.api.chat import Chat, Logprob, ModelResponse, TokenUsage, ToolCall
from corral.api.errors import CorralError
from corral.common.jsontext import to_json
from corral.edge.dialects.base import ChatWriter
from corral.edge.dialects.fields import Body, id_of, named_event
from corral.edge.dialects.openai_common import logprob_of
from corral.edge.dialects.responses.tools import TEXT_ARGUMENT, Declared
from corral.edge.failures import openai_error
from corral.inference.thinking import split_thinking

Keeper = Callable[[Body], Awaitable[None]]
"""Stores a finished response."""

_ITEM_ID = re.compile(r"[a-z]+_([0-9a-f]{32})_\d+")


def response_of_item(item_id: str) -> str:
    """An item's id holds its response's, so that a reference to it needs no index. Empty for another's id."""
    return f"resp_{found[1]}" if (found := _ITEM_ID.fullmatch(item_id)) else ""


class ResponseWriter(ChatWriter):
    def __init__(
        self,
        model: str,
        chat: Chat,
        echoed: Body,
        tools: Mapping[str, Declared],
        keep: Keeper | None,
        *,
        streams_overflow: bool,
    ) -> None:
        super().__init__(model, chat)
        self._tools, self._keep, self._streams_overflow = tools, keep, streams_overflow
        self._echoed = orjson.dumps(echoed)  # a fraction of the parsed size, while the call waits
        self._token, self._created_at = secrets.token_hex(16), int(time.time())
        self._events = 0
        self._output: list[Body] = []
        self._open_item: Body = {}
        """The message or reasoning that is being written."""
        self._texts: list[str] = []
        self._logprobs: list[Body] = []
        self._final: Body = {}

    def write_whole(self, response: ModelResponse) -> bytes:
        """The events build the response, and are themselves dropped."""
        said = response.message
        if said.thinking:
            self.write_thinking(said.thinking)
        self.write_text(said.text, response.logprobs)
        for call in said.all(ToolCall):
            self.write_call(call)
        self.write_end(response)
        return to_json(self._final).encode()

    def write_start(self) -> bytes:
        response = self._response("in_progress")
        return self._event("response.created", response=response) + self._event(
            "response.in_progress", response=response
        )

    def write_thinking(self, text: str) -> bytes:
        start = b"" if self._open_item.get("type") == "reasoning" else self._start_reasoning()
        self._texts.append(text)
        return start + self._item_event("response.reasoning_summary_text.delta", summary_index=0, delta=text)

    def write_text(self, text: str, logprobs: Sequence[Logprob]) -> bytes:
        if not text:
            return b""
        start = b"" if self._open_item.get("type") == "message" else self._start_message()
        self._texts.append(text)
        self._logprobs += (added := [logprob_of(each) for each in logprobs])
        return start + self._item_event(
            "response.output_text.delta", content_index=0, delta=text, logprobs=added
        )

    def write_call(self, call: ToolCall) -> bytes:
        tool = self._tools.get(call.name, Declared(call.name))
        if tool.takes_text:
            kind, key, text = "custom_tool_call", "input", str(call.arguments.get(TEXT_ARGUMENT, ""))
        else:
            kind, key, text = "function_call", "arguments", to_json(call.arguments)
        item = {"type": kind, "call_id": id_of(call), "name": tool.name, key: ""}
        written = self._add_item("fc", item | ({"namespace": tool.namespace} if tool.namespace else {}))
        written += self._item_event(f"response.{kind}_{key}.delta", delta=text)
        written += self._item_event(f"response.{kind}_{key}.done", name=tool.name, **{key: text})
        return written + self._finish_item({key: text})

    def write_end(self, last: ModelResponse) -> bytes:
        status = "incomplete" if last.cut_off else "completed"
        has_reply = self._open_item.get("type") == "message" or self.calls or last.cut_off
        written = (b"" if has_reply else self._start_message()) + self._close_text(status)
        details = {"reason": "max_output_tokens"} if last.cut_off else None
        self._final = self._response(status) | {"incomplete_details": details, "usage": _usage(last.usage)}
        return written + self._event(f"response.{status}", response=self._final)

    async def before_last(self) -> None:
        """The client may send the response's id back as soon as it has the last event."""
        if self._keep:
            await self._keep(self._final)

    def failure(self, error: CorralError) -> bytes:
        about = openai_error(error)["error"]
        brief = {"code": about["code"], "message": about["message"]}
        written = self._event("error", error=about, param=None, **brief)
        return written + self._event("response.failed", response=self._response("failed") | {"error": brief})

    def streams_refusal(self, error: CorralError) -> bool:
        return self._streams_overflow and error.reason == "context_overflow"

    def _response(self, status: str) -> Body:
        head = {
            "id": f"resp_{self._token}",
            "object": "response",
            "created_at": self._created_at,
            "status": status,
        }
        state = {
            "model": self.model,
            "output": self._output,
            "error": None,
            "incomplete_details": None,
            "usage": None,
        }
        return {**head, **orjson.loads(self._echoed), **state}

    def _start_reasoning(self) -> bytes:
        written = self._add_item("rs", {"type": "reasoning", "summary": []})
        return written + self._item_event(
            "response.reasoning_summary_part.added", summary_index=0, part=_summary("")
        )

    def _start_message(self) -> bytes:
        written = self._add_item("msg", {"type": "message", "role": "assistant", "content": []})
        return written + self._item_event(
            "response.content_part.added", content_index=0, part=_output_text("", [])
        )

    def _close_text(self, status: str = "completed") -> bytes:
        if not self._open_item:
            return b""
        text, logprobs, self._texts, self._logprobs = "".join(self._texts), self._logprobs, [], []
        if self._open_item["type"] == "reasoning":
            written = self._item_event("response.reasoning_summary_text.done", summary_index=0, text=text)
            written += self._item_event(
                "response.reasoning_summary_part.done", summary_index=0, part=_summary(text)
            )
            return written + self._finish_item({"summary": [_summary(text)]}, status)
        if not self._output:  # thinking with no opening tag may have gone out as text; it is not stored
            text = split_thinking(text, self._source)[1]
        part = _output_text(text, logprobs)
        written = self._item_event("response.output_text.done", content_index=0, text=text, logprobs=logprobs)
        written += self._item_event("response.content_part.done", content_index=0, part=part)
        return written + self._finish_item({"content": [part]}, status)

    def _add_item(self, id_prefix: str, item: Body) -> bytes:
        written, index = self._close_text(), len(self._output)
        self._open_item = {"id": f"{id_prefix}_{self._token}_{index}", "status": "in_progress"} | item
        return written + self._event("response.output_item.added", output_index=index, item=self._open_item)

    def _finish_item(self, content: Body, status: str = "completed") -> bytes:
        item, self._open_item = self._open_item | content | {"status": status}, {}
        self._output.append(item)
        return self._event("response.output_item.done", output_index=len(self._output) - 1, item=item)

    def _item_event(self, kind: str, **data: Any) -> bytes:
        return self._event(kind, item_id=self._open_item["id"], output_index=len(self._output), **data)

    def _event(self, kind: str, **data: Any) -> bytes:
        self._events += 1
        return named_event(kind, sequence_number=self._events - 1, **data)


def _summary(text: str) -> Body:
    return {"type": "summary_text", "text": text}


def _output_text(text: str, logprobs: list[Body]) -> Body:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": logprobs}


def _usage(usage: TokenUsage) -> Body:
    """No host counts thinking apart."""
    return {
        "input_tokens": usage.prompt_tokens,
        "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage.prompt_tokens + usage.output_tokens,
    }
