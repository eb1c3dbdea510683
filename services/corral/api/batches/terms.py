"""What counts as a term, and what makes a glossary unambiguous."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Protocol

ANY_ENDING = "*"
MAX_TERMS = 100_000
MAX_TERM_CHARS = 1000

_UNSPACED_SCRIPTS = (
    "CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN"
)  # fmt: skip


class TermLike(Protocol):
    @property
    def source(self) -> str: ...
    @property
    def target(self) -> str: ...
    @property
    def aliases(self) -> Sequence[str]: ...


@lru_cache(maxsize=1 << 16)
def joins_a_word(char: str) -> bool:
    """Whether the character is part of a word, in a script that sets its words apart."""
    in_word = char.isalnum() or unicodedata.category(char).startswith("M")
    return in_word and not unicodedata.name(char, "").startswith(_UNSPACED_SCRIPTS)


def stem(spelling: str) -> str:
    return " ".join(spelling.rstrip().removesuffix(ANY_ENDING).split())


def term_problems(terms: Iterable[tuple[str, TermLike]]) -> Iterator[str]:
    """Takes each term with the words for where it stands, such as `line 3`."""
    first: dict[str, tuple[str, str]] = {}
    for count, (place, term) in enumerate(terms, 1):
        if count > MAX_TERMS:
            yield f"{place}: there are more than {MAX_TERMS:,} terms; split the batch"
        for spelling in map(stem, (term.source, *term.aliases)):
            if not spelling or not term.target.strip():
                yield f"{place}: a term needs both a source and a target; fill it in, or remove it"
            if max(len(spelling), len(term.target)) > MAX_TERM_CHARS:
                yield f"{place}: the term is over {MAX_TERM_CHARS:,} characters long; shorten it"
            other_place, target = first.setdefault(spelling, (place, term.target))
            if target != term.target:
                clash = f"'{term.target}' here but '{target}' at {other_place}"
                yield f"{place}: '{spelling}' is {clash}; keep one"
