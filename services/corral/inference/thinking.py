"""Splits off the thinking that a model wrote into its text, as one does whose host has no parser for it."""

import re
from dataclasses import replace

from corral.api.chat import Chat, Message, Text, Thinking

_TAGS = {"<think>": "</think>", "<seed:think>": "</seed:think>", "[THINK]": "[/THINK]", "◁think▷": "◁/think▷"}
_OPENER = re.compile("|".join(map(re.escape, _TAGS)))
_CLOSER = re.compile("|".join(map(re.escape, _TAGS.values())))
_QUOTES = tuple("`\"'“”‘«")
_SENTENCE_GOES_ON = re.compile(r" [a-z]|[.,;:?)]")
_IN_JSON_STRING = re.compile(r'(?:[^"]*+"(?:\\.|[^"\\])*+")*+[^"]*+"', re.DOTALL)


def split_thinking(content: str, source: str = "") -> tuple[str, str]:
    """The thinking and the answer. A tag that `source`, the text that was worked on, also has is text."""
    start = content.lstrip()
    if (opener := _OPENER.match(start)) and not source.lstrip().startswith(opener[0]):
        thinking, _, answer = start[opener.end() :].partition(_TAGS[opener[0]])
        return thinking.strip(), answer.lstrip()
    # Many templates write the opening tag themselves.
    if (closer := _CLOSER.search(content)) and closer[0] not in source:
        thinking, answer = content[: closer.start()], content[closer.end() :]
        if not _is_mentioned(thinking, answer):
            return thinking.strip(), answer.lstrip()
    return "", content


def _is_mentioned(before: str, after: str) -> bool:
    """Whether the closing tag between these is something that the answer talks about, or holds as data."""
    is_json = before.lstrip().startswith(("{", "[", "<tool_call>"))
    return bool(
        _OPENER.search(before)
        or before.count("```") % 2
        or (before.endswith(_QUOTES) and after.startswith(_QUOTES))
        or (before.endswith((" ", "(")) and _SENTENCE_GOES_ON.match(after))
        or (is_json and _IN_JSON_STRING.match(before))
    )


def tags_in_question(chat: Chat) -> str:
    """What `split_thinking` needs of a chat as its `source`: the tags of the user's last message."""
    text = next((message.text for message in reversed(chat.messages) if message.role == "user"), "")
    opener = _OPENER.match(text.lstrip())
    return (opener[0] if opener else "") + "".join(tag for tag in _TAGS.values() if tag in text)


def with_thinking_apart(message: Message, source: str = "") -> Message:
    thinking, answer = split_thinking(message.text, source)
    if answer == message.text:
        return message
    others = [part for part in message.parts if not isinstance(part, Text)]
    return replace(message, parts=(Text(answer), *others, Thinking(thinking)))


class ThinkingStream:
    """`split_thinking` for a reply that streams. Without its opening tag, thinking shows only at its end."""

    def __init__(self, source: str = "") -> None:
        self._held = ""
        self._closer: str | None = "" if _OPENER.match(source.lstrip()) else None
        """None until the reply's start is known, and empty once the answer has begun."""

    def feed(self, delta: str) -> tuple[str, str]:
        text, self._held = self._held + delta, ""
        if self._closer is None:
            if opener := _OPENER.match(start := text.lstrip()):
                self._closer, text = _TAGS[opener[0]], start[opener.end() :]
            elif any(tag.startswith(start) for tag in _TAGS):
                self._held = text
                return "", ""
            else:
                self._closer = ""
        if not self._closer:
            return "", text
        thinking, closer, answer = text.partition(self._closer)
        if closer and answer.strip():
            self._closer = ""
            return thinking, answer.lstrip()
        partial = (self._closer[:n] for n in range(1, len(self._closer)))
        self._held = closer or next((part for part in partial if text.endswith(part)), "")
        return thinking if closer else text.removesuffix(self._held), ""

    def flush(self) -> tuple[str, str]:
        """What was held back because it could have begun a tag."""
        held, self._held = self._held, ""
        if self._closer is None:
            return "", held
        return "" if held == self._closer else held, ""
