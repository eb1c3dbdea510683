"""Reads the lines of a host's answer."""

import orjson

from corral.common.replies import merged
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
    replies = [parse_reply(line) for line in lines.splitlines() if line.strip()]
    return lines if len(replies) == 1 else orjson.dumps(merged(replies), option=orjson.OPT_APPEND_NEWLINE)
