"""Reads the lines of a host's answer."""

import orjson

from corral.gateway.faults import Fault, classify
from corral.gateway.ollama import Reply, parse_reply


def split_off_error(lines: bytes) -> tuple[bytes, Reply, Fault | None]:
    """The lines to pass on, the last of them parsed, and the error that ended them."""
    start = lines.rstrip().rfind(b"\n") + 1
    last = parse_reply(lines[start:])
    if "error" in last:
        return lines[:start], {}, classify(500, str(last["error"]))
    return lines, last, None


def merge_lines(lines: bytes) -> bytes:
    """A streamed answer as the one object that the host would have sent unstreamed."""
    replies = [parse_reply(line) for line in lines.splitlines() if line.strip()]
    whole = replies[-1]
    if len(replies) == 1:
        return lines
    _join(whole, replies, "response", "thinking", "logprobs")
    if messages := [reply["message"] for reply in replies if reply.get("message")]:
        _join(whole.setdefault("message", dict(messages[0])), messages, "content", "thinking", "tool_calls")
    return orjson.dumps(whole, option=orjson.OPT_APPEND_NEWLINE)


def _join(whole: Reply, parts: list[Reply], *fields: str) -> None:
    for field in fields:
        if values := [part[field] for part in parts if part.get(field)]:
            is_text = isinstance(values[0], str)
            whole[field] = "".join(values) if is_text else [item for value in values for item in value]
