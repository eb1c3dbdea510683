"""How long a prompt is, in a unit of our own that is close to a token. Ollama cannot say beforehand."""

import math
import re

from corral.api.chat import Chat, Image, ToolCall
from corral.common.jsontext import to_json

TOKENS_PER_UNIT = 1.2
"""The ratio to assume for a model whose own counts are not known."""

# Tokenizers agree on little, but they all spend more on digits, signs and other scripts than on English.
UNIT = re.compile(r"[A-Za-z]{1,5}|\S|\s{2,16}|\n")
# What takes one or two tokens more than its units say: the scripts from Devanagari on; and accented
# letters, Hangul, emoji, and a change of case within a word, as in base64.
_ONE_MORE = re.compile(r"[\u0900-\uabff\ud7b0-\uffff]")
_TWO_MORE = re.compile(r"[\u00c0-\u024f\uac00-\ud7af\U00010000-\U0010ffff]|[a-z](?=[A-Z])")
_PER_MESSAGE = 5
_PER_TOOL, _PER_CALL = 34, 17  # the JSON that a template puts around each
_PER_IMAGE = 600
_SLICE_CHARS = 1 << 16


def size_of(text: str) -> int:
    return _matches(UNIT, text)


def _matches(pattern: re.Pattern[str], text: str) -> int:
    """How often the pattern matches. It works in slices, since no other thread runs during a match."""
    return sum(pattern.subn("", text[at : at + _SLICE_CHARS])[1] for at in range(0, len(text), _SLICE_CHARS))


def size_of_prompt(chat: Chat) -> int:
    size = sum(_PER_TOOL + size_of(to_json([t.name, t.description, t.parameters])) for t in chat.tools)
    for message in chat.messages:
        size += _PER_MESSAGE + size_of(message.text) + _PER_IMAGE * len(message.all(Image))
        size += sum(_PER_CALL + size_of(to_json([c.name, c.arguments])) for c in message.all(ToolCall))
    return size


def estimated_tokens(chat: Chat) -> int:
    """An estimate of the chat's tokens. It errs high, since clients use it to fill a window."""
    units = size_of_prompt(chat) + sum(size_of(message.thinking) for message in chat.messages)
    texts = (message.text for message in chat.messages)
    more = sum(_matches(_ONE_MORE, text) + 2 * _matches(_TWO_MORE, text) for text in texts)
    return math.ceil(units * TOKENS_PER_UNIT) + more
