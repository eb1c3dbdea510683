"""Reads the text out of `{"answer": "..."}`, whole or as it streams."""

import json
import re

_OPENING = re.compile(r'\s*\{\s*"answer"\s*:\s*"')
_LONGEST_OPENING = 64
# Whole characters only: a pair of surrogates is never split, and half of one is left out by `_decode`.
_CHARACTERS = re.compile(
    r'(?:[^"\\]+|\\[^u]|\\u[dD][89abAB][0-9a-fA-F]{2}(?:\\u[0-9a-fA-F]{4}|(?=[^\\]|\\[^u]))'
    r"|\\u(?![dD][89abAB])[0-9a-fA-F]{4})*+",
    re.DOTALL,
)


def _decode(characters: str) -> str:
    try:
        text: str = json.loads(f'"{characters}"', strict=False)
    except ValueError:  # an escape that JSON does not have, from a model that ignored the grammar
        text = characters
    return text.encode(errors="ignore").decode()


class AnswerField:
    """`feed` returns the next part of the answer's text, and nothing for a reply of another shape."""

    def __init__(self) -> None:
        self._unread = ""
        self.opened = False
        self._closed = False

    def feed(self, delta: str) -> str:
        if self._closed:
            return ""
        self._unread += delta
        if not self.opened:
            if not (opening := _OPENING.match(self._unread)):
                self._closed = len(self._unread) > _LONGEST_OPENING
                return ""
            self.opened, self._unread = True, self._unread[opening.end() :]
        whole = _CHARACTERS.match(self._unread)
        assert whole is not None
        self._unread = self._unread[whole.end() :]
        self._closed = self._unread.startswith('"')
        return _decode(whole[0])


def answer_in(content: str) -> str | None:
    """An answer that was cut off gives what there is of it."""
    field = AnswerField()
    text = field.feed(content)
    return text if field.opened else None
