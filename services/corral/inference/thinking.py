"""Splits off the thinking that a model wrote into its text, as one does whose host has no parser for it."""

import re
from collections.abc import Hashable
from dataclasses import replace

from corral.api.chat import Chat, Message, Text, Thinking
from corral.common.names import canonical_model
from corral.common.trust import current_caller

_TAGS = {"<think>": "</think>", "<seed:think>": "</seed:think>", "[THINK]": "[/THINK]", "◁think▷": "◁/think▷"}
_OPENER = re.compile("|".join(map(re.escape, _TAGS)))
_CLOSER = re.compile("|".join(map(re.escape, _TAGS.values())))
_QUOTES = tuple("`\"'“”‘«")
_SENTENCE_GOES_ON = re.compile(r" [a-z]|[.,;:?)]")
_IN_JSON_STRING = re.compile(r'(?:[^"]*+"(?:\\.|[^"\\])*+")*+[^"]*+"', re.DOTALL)

_opened_by_template: dict[Hashable, str] = {}
"""The opening tags that models' templates were found to write, by team, model and kind of request."""


def split_thinking(content: str, source: str = "") -> tuple[str, str]:
    """The thinking and the answer. A tag that `source`, the text that was worked on, also has is text."""
    start = content.lstrip()
    if (opener := _OPENER.match(start)) and not source.lstrip().startswith(opener[0]):
        thinking, _, answer = start[opener.end() :].partition(_TAGS[opener[0]])
        return thinking.strip(), answer.lstrip()
    # Many templates write the opening tag themselves.
    if _has_closer(content) and (closer := _CLOSER.search(content)) and closer[0] not in source:
        thinking, answer = content[: closer.start()], content[closer.end() :]
        if not _is_mentioned(thinking, answer):
            return thinking.strip(), answer.lstrip()
    return "", content


def _has_closer(text: str) -> bool:
    """Many times faster than the pattern, on the long texts that have none."""
    return any(tag in text for tag in _TAGS.values())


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


def without_past_thinking(chat: Chat) -> Chat:
    """A client sends back the replies that it was given, with any thinking that went out as their text."""
    messages, source = list(chat.messages), ""
    for index, message in enumerate(chat.messages[:-1]):  # a last reply is one that the model is to continue
        if message.role == "user":
            source = message.text
        elif message.role == "assistant":
            messages[index] = with_thinking_apart(message, source)
    return chat if messages == list(chat.messages) else replace(chat, messages=tuple(messages))


class ThinkingStream:
    """`split_thinking` for a reply that streams.

    If the model's template writes the opening tag, only the closing tag tells that the text was thinking, and
    by then that text has been sent. So such a model is remembered, and its later replies count as thinking
    from their start. One that then has no closing tag is given again as the answer, and the model forgotten.
    """

    def __init__(self, chat: Chat, model: str) -> None:
        self.model = model
        """The one that answers. It may be changed until the first piece."""
        self._source = tags_in_question(chat)
        self._team, self._kind = current_caller().team, (chat.think, chat.output is not None)
        self._splitter = _TagSplitter(self._source)
        self._has_begun = self._began_as_thinking = False
        self._pieces: list[str] | None = []
        """The text so far. None once it has nothing more to tell about the template."""

    def feed(self, text: str, thinking: str = "") -> tuple[str, str]:
        """The thinking and the answer that a piece adds. `thinking` is what the host has split off itself."""
        if not self._has_begun and (text or thinking):
            self._begin(host_splits=bool(thinking))
        if self._pieces is not None:
            self._pieces.append(text)
        more, answer = self._splitter.feed(text)
        if answer and self._began_as_thinking:
            answer = self._judge_template() or answer
        return thinking + more, answer

    def flush(self) -> tuple[str, str]:
        """Ends the reply's text, and gives what was held back."""
        thinking, answer = self._splitter.flush()
        return thinking, self._judge_template() or answer

    @property
    def _key(self) -> Hashable:
        return self._team, canonical_model(self.model), self._kind

    def _begin(self, *, host_splits: bool) -> None:
        self._has_begun = True
        if host_splits or self._source:
            self._pieces = None
        elif opener := _opened_by_template.get(self._key):
            self._began_as_thinking = True
            self._splitter.feed(opener)

    def _judge_template(self) -> str:
        """Remembers whether the template opens the thinking. Gives any text that was wrongly taken for it."""
        text, self._pieces = "".join(self._pieces or ()), None
        was_thinking, self._began_as_thinking = self._began_as_thinking, False
        if split_thinking(text)[1] != text:
            if not _OPENER.match(text.lstrip()):
                _opened_by_template[self._key] = next(tag for tag, end in _TAGS.items() if end in text)
            return ""
        if not was_thinking:
            return ""
        _opened_by_template.pop(self._key, None)
        self._splitter.end_thinking()
        return text


class _TagSplitter:
    """Splits a streaming text that begins with an opening tag at its closing tag."""

    def __init__(self, source: str) -> None:
        self._held = ""
        self._closer: str | None = "" if _OPENER.match(source) else None
        """None until the text's start is known, and empty once the answer has begun."""

    def end_thinking(self) -> None:
        self._closer = ""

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
