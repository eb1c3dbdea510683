"""Reads one quoted string, in any of the quotes that models use."""

import re

STRING_START = re.compile(r"""(?P<raw>r(?=["']))?(?P<quote>"{3}|'{3}|["'“‘]|<\|"\|>|<escape>)""")

_CLOSING_QUOTE = {"“": "”", "‘": "’"}
_ESCAPE = re.compile(
    r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|\\.",
    re.DOTALL,
)
_MEANINGS = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "/": "/", "\\": "\\", '"': '"', "'": "'"}
_WINDOWS_PATH = re.compile(r"(?:\b[A-Za-z]:|^[\w.]+)\\[\w .-]+(?:\\[\w .-]+)*$")


def read_string(text: str, start: int) -> tuple[str | None, int]:
    """The string at `start` and its end. None if there is none, or if it runs to the end of the text."""
    opening = STRING_START.match(text, start)
    if not opening:
        return None, start
    quote = _CLOSING_QUOTE.get(opening["quote"], opening["quote"])
    verbatim = quote.startswith("<")  # Gemma's quotes are tokens, so nothing inside needs an escape
    stops = re.compile(re.escape(quote) if verbatim else rf"\\.|{quote}", re.DOTALL)
    for stop in stops.finditer(text, opening.end()):
        if stop[0] == quote:
            body = text[opening.end() : stop.start()]
            return (body if verbatim or opening["raw"] else _unescape(body)), stop.end()
    return None, len(text)


def _unescape(body: str) -> str:
    if "\\" not in body:
        return body
    # One invalid escape shows that the model did not double its backslashes. Then `\b` is a regular
    # expression's word boundary, and the `\n` of `C:\data\new` is no newline.
    undoubled = any(len(escape) == 2 and escape[1] not in _MEANINGS for escape in _ESCAPE.findall(body))
    if len(body) < 260 and (path := _WINDOWS_PATH.search(body)) and (undoubled or path[0][1] == ":"):
        return body if "\\u0" not in body else _ESCAPE.sub(lambda escape: _meaning(escape[0], "bfnrt"), body)
    return _ESCAPE.sub(lambda escape: _meaning(escape[0], "bf" if undoubled else ""), body)


def _meaning(escape: str, kept: str) -> str:
    if len(escape) > 2:
        return bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be")
    return escape if escape[1] in kept else _MEANINGS.get(escape[1], escape)
