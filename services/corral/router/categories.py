"""Which category an input belongs to."""

import json
import re
from collections.abc import Mapping

from corral.api.chat import Chat, Message, Sampling
from corral.common.config.agent import Category

_HEAD_CHARS, _TAIL_CHARS = 1000, 500
# Latin, Greek and Cyrillic. A script that is written without spaces has no word boundaries to respect.
_SPACED_LETTER = r"[0-9a-z_\u00c0-\u052f]"


def match_keyword(text: str, categories: Mapping[str, Category]) -> tuple[str, str] | None:
    """The config's first category that has a keyword in the text as whole words, and that keyword."""
    folded = " ".join(text.casefold().split())
    for name, category in categories.items():
        for keyword in category.keywords:
            if re.search(_as_whole_words(" ".join(keyword.casefold().split())), folded):
                return name, keyword
    return None


def _as_whole_words(keyword: str) -> str:
    before = f"(?<!{_SPACED_LETTER})" if re.match(_SPACED_LETTER, keyword[0]) else ""
    after = f"(?!{_SPACED_LETTER})" if re.match(_SPACED_LETTER, keyword[-1]) else ""
    return before + re.escape(keyword) + after


def classification_request(text: str, categories: Mapping[str, Category]) -> Chat:
    """The chat that asks for the input's category. Examples are messages, which small models follow best."""
    menu = "\n".join(f"- {name}: {category.description}" for name, category in categories.items())
    instructions = f"Sort each request into one of these categories. Do not answer it.\n{menu}"
    messages = [Message.of("system", f'{instructions}\nReply as JSON: {{"category": "<name>"}}')]
    for name, example in _examples(categories):
        messages += [_request(example), Message.of("assistant", json.dumps({"category": name}))]
    return Chat(
        (*messages, _request(text)),
        output={
            "type": "object",
            "properties": {"category": {"enum": list(categories)}},
            "required": ["category"],
        },
        sampling=Sampling(temperature=0, max_tokens=48),
        think=False,
    )


def _examples(categories: Mapping[str, Category]) -> list[tuple[str, str]]:
    """The examples with their categories interleaved, as a model favours a label that was just repeated."""
    numbered = [(n, name, text) for name, each in categories.items() for n, text in enumerate(each.examples)]
    return [(name, text) for _, name, text in sorted(numbered, key=lambda each: each[0])]


def _request(text: str) -> Message:
    if len(text) > _HEAD_CHARS + _TAIL_CHARS:  # in a long paste, the request is at one end
        text = f"{text[:_HEAD_CHARS]}\n[...]\n{text[-_TAIL_CHARS:]}"
    return Message.of("user", f"Request: {text}")


def read_classification(content: str, categories: Mapping[str, Category]) -> str | None:
    """The category that the model named. Some models ignore `format`, and write the bare name."""
    try:
        answer = json.loads(content)
    except ValueError:
        answer = content
    if isinstance(answer, dict):
        answer = answer.get("category")
    by_folded = {name.casefold(): name for name in categories}
    return by_folded.get(answer.strip(" \n.").casefold()) if isinstance(answer, str) else None
