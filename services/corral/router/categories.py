"""Which category an input belongs to."""

import json
import re
from collections.abc import Mapping
from typing import Any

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


def classification_request(text: str, categories: Mapping[str, Category]) -> dict[str, Any]:
    if len(text) > _HEAD_CHARS + _TAIL_CHARS:  # the ask is at one end of what was pasted
        text = f"{text[:_HEAD_CHARS]}\n[...]\n{text[-_TAIL_CHARS:]}"
    menu = "\n".join(f"- {name}: {category.description}" for name, category in categories.items())
    instructions = f"Sort each request into one of these categories. Do not answer it.\n{menu}"
    return {
        "messages": [
            {"role": "system", "content": f'{instructions}\nReply as JSON: {{"category": "<name>"}}'},
            {"role": "user", "content": f"Request: {text}"},
        ],
        "format": {
            "type": "object",
            "properties": {"category": {"enum": list(categories)}},
            "required": ["category"],
        },
        "think": False,
        "options": {"temperature": 0, "num_predict": 48},
    }


def read_classification(content: str, categories: Mapping[str, Category]) -> str | None:
    """Some models ignore `format`, and write the bare name."""
    try:
        said = json.loads(content)
    except ValueError:
        said = content
    if isinstance(said, dict):
        said = said.get("category")
    by_folded = {name.casefold(): name for name in categories}
    return by_folded.get(said.strip(" \n.").casefold()) if isinstance(said, str) else None
