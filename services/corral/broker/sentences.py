"""Shortens a description to what a small model needs."""

import re
import textwrap

MAX_CHARS = 240

_PARAGRAPH_END = re.compile(r"\n[ \t]*(?:\n|[-*] |(?:Args|Arguments|Parameters|Returns):|:param )")
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\bapprox)[.!?](?= [^a-z])|[。！？]")
_HEADING = re.compile(r"\A#+ [^\n]*\n\s*")


def first_sentence(description: str) -> str:
    start = _HEADING.sub("", description.strip()[: 8 * MAX_CHARS])
    paragraph = " ".join(_PARAGRAPH_END.split(start, maxsplit=1)[0].split())
    end = _SENTENCE_END.search(paragraph)
    sentence = paragraph[: end.end()] if end else paragraph
    if len(sentence) <= MAX_CHARS:
        return sentence
    return textwrap.wrap(sentence, MAX_CHARS - 1)[0] + "…"


def shortened(text: str, most_chars: int) -> str:
    """The text cut to `most_chars`, at the end of a sentence or a line if one falls in the second half."""
    if len(text) <= most_chars:
        return text
    start = text[: most_chars - 1]
    end = max([start.rfind("\n"), *(match.end() for match in _SENTENCE_END.finditer(start))])
    return start[:end].rstrip() if end > most_chars // 2 else f"{start}…"
