"""A source travels in parts that are named by their hash, so only what changed is uploaded again."""

import hashlib
import unicodedata
from collections.abc import Iterable, Iterator

PART_CHARS = 16_384
MAX_PART_CHARS = 1 << 20
"""Also the longest record, since a part of records holds whole lines."""
MAX_TEXT_CHARS = 32 << 20
"""For one file of text, which is cut into chunks as a whole."""
MAX_FILES = 50_000


def clean_text(text: str) -> str:
    """The one form of a text, whichever editor saved it."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text)


def part_id(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def parts_of_text(text: str) -> Iterator[str]:
    return (text[start : start + PART_CHARS] for start in range(0, len(text), PART_CHARS))


def parts_of_lines(lines: Iterable[str]) -> Iterator[str]:
    """The lines come without their line ends."""
    held: list[str] = []
    size = 0
    for line in lines:
        if held and size + len(line) >= PART_CHARS:
            yield "".join(held)
            held, size = [], 0
        held.append(line + "\n")
        size += len(line) + 1
    if held:
        yield "".join(held)
