"""A request of /v1/responses as the typed chat."""

from typing import Any

from corral.api.chat import Chat
from corral.common.errors import invalid
from corral.edge.dialects.base import ClientRequest
from corral.edge.dialects.fields import Body, field, objects, template_settings, think_of, unknown_fields
from corral.edge.dialects.openai_common import SHARED_FIELDS, sampling_of
from corral.edge.dialects.responses.items import kind_of, messages_of
from corral.edge.dialects.responses.tools import Toolset
from corral.edge.dialects.responses.writing import Keeper, ResponseWriter

_ECHOED: Body = {
    "instructions": None,
    "max_output_tokens": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "previous_response_id": None,
    "reasoning": None,
    "store": True,
    "temperature": None,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
    "top_p": None,
    "truncation": "disabled",
    "user": None,
}
"""The fields that a response repeats, with their defaults."""
_KNOWN = SHARED_FIELDS | {*_ECHOED, "input", "include", "top_logprobs", "chat_template_kwargs"}
_REFUSED = {
    "background": "stream the response, or start a background run at /v1/runs",
    "conversation": "use `previous_response_id`",
    "prompt": "send its text as `instructions`, or use an agent",
    "moderation": "leave it out",
}


def read(
    body: Body, items: list[Body], keep: Keeper | None = None, *, streams_overflow: bool = False
) -> ClientRequest:
    """`items` is the whole conversation, with the earlier responses that the body refers to."""
    ignored = unknown_fields(body, _KNOWN, _REFUSED)
    toolset = Toolset()
    for holder in (body, *(item for item in items if kind_of(item) == "additional_tools")):
        for tool in objects(holder, "tools"):
            toolset.add(tool)
    tools, must_call = toolset.chosen(body.get("tool_choice"))
    effort = field(body, "reasoning", dict, {}).get("effort")
    think, arguments = template_settings(
        body, think_of(effort, "reasoning.effort") if effort else body.get("think")
    )
    if (truncation := body.get("truncation")) not in (None, "auto", "disabled"):
        raise invalid("`truncation` must be auto or disabled.")
    top_logprobs = field(body, "top_logprobs", int) or None
    chat = Chat(
        messages=messages_of(field(body, "instructions", str, ""), items),
        tools=tuple(tools),
        output=_format(field(body, "text", dict, {}).get("format")),
        sampling=sampling_of(body),
        think=think,
        thinks_if_able=True,
        logprobs=bool(top_logprobs) or "message.output_text.logprobs" in field(body, "include", list, []),
        top_logprobs=top_logprobs,
        template_arguments=arguments,
        tool_choice="required" if must_call else "auto",
        parallel_tool_calls=field(body, "parallel_tool_calls", bool, True),
        may_truncate=truncation == "auto",
        other={"keep_alive": body.get("keep_alive")},
    )
    if not chat.messages:
        raise invalid("`input` must be a text, or hold at least one message.")
    model, stream = field(body, "model", str, ""), field(body, "stream", bool, False)
    echoed = {name: default if body.get(name) is None else body[name] for name, default in _ECHOED.items()}
    writer = ResponseWriter(model, chat, echoed, toolset.declared, keep, streams_overflow=streams_overflow)
    user = str(body.get("user") or "")
    return ClientRequest(model, chat, writer, stream, user, ignored=ignored + toolset.ignored)


def _format(given: object) -> Any:
    match given:
        case None | {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return "json"
        case {"type": "json_schema", "schema": dict(schema)}:
            return schema or "json"
    raise invalid("`text.format` must be of type text, json_object, or json_schema with its `schema`.")
