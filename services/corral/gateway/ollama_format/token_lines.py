"""Recognises the lines of a chat that hold only a piece of text, without parsing them.

Nearly every line is one. The pattern admits only valid JSON of the right shape; any other line is parsed.
"""

import re

import orjson

from corral.gateway.shapes import Reply

_ASCII, _UNESCAPED = rb"[ !#-\[\]-~]*", rb'[^"\\\x00-\x1f]*'
_ESCAPE = rb'\\(?:["\\/bfnrt]|u[0-9a-c][0-9a-f]{3})'  # no half of a surrogate pair
_TEXT = rb"%b(?:%b%b){0,100}" % (_UNESCAPED, _ESCAPE, _UNESCAPED)  # each repeat takes memory to match
_HEAD = rb'\{"model":"%b","created_at":"%b",' % (_ASCII, _ASCII)
_LINES = re.compile(
    rb'(?:%b"message":\{"role":"assistant","content":"%b"\},"done":false\}\n)+' % (_HEAD, _TEXT)
)
_CONTENT = re.compile(rb'"content":"(.*)"\},')


def leading_token_lines(lines: bytes) -> bytes:
    found = _LINES.match(lines)
    try:
        return found[0] if found and found[0].decode() else b""
    except UnicodeDecodeError:
        return b""


def as_one_reply(token_lines: bytes) -> Reply:
    """With all of their text."""
    reply: Reply = orjson.loads(token_lines.partition(b"\n")[0])
    reply["message"]["content"] = orjson.loads(b'"%b"' % b"".join(_CONTENT.findall(token_lines)))
    return reply
