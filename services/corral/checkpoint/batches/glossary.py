"""Finds the terms that occur in a text, and words them for the model."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick

from corral.api.batches.parts import clean_text
from corral.api.batches.terms import ANY_ENDING, stem
from corral.api.v1.checkpoint_pb2 import Term

MATCHER_VERSION = 1
"""Named in plans. It is in no key: a new matcher costs calls only where it finds other terms."""

_HEADING = "Use these terms exactly as given:"
_UNSPACED_SCRIPTS = (
    "CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN"
)  # fmt: skip


class Entry(NamedTuple):
    """A term as it is injected. Entries sort into the order in which the model sees them."""

    source: str
    line: str
    targets: tuple[str, ...]
    """What the glossary check accepts, the target first."""


class _Spelling(NamedTuple):
    capitals: str
    """The spelling, if it has capitals and so matches only as written or all in capitals."""
    guards_start: bool
    guards_end: bool
    entry: Entry


@lru_cache(maxsize=1 << 16)
def joins_a_word(char: str) -> bool:
    """Whether the character is part of a word, in a script that sets its words apart."""
    in_word = char.isalnum() or unicodedata.category(char).startswith("M")
    return in_word and not unicodedata.name(char, "").startswith(_UNSPACED_SCRIPTS)


def _plain(text: str) -> str:
    """Like `folded`, it leaves every character in its place."""
    return text.replace("\n", " ").replace("\N{NO-BREAK SPACE}", " ").replace("’", "'")


def folded(text: str) -> str:
    return _plain(text).replace("İ", "i").lower().replace("ς", "σ")


class Glossary:
    def __init__(self, terms: Sequence[Term]) -> None:
        by_pattern: dict[str, set[_Spelling]] = defaultdict(set)
        for term in terms:
            for written in (term.source, *term.aliases):
                pattern, spelling = _spell(term, written)
                by_pattern[pattern].add(spelling)
        # Sorted, so that the order of a glossary's rows decides nothing; `Rose` is tried before `rose`.
        self._spellings = [sorted(spellings, reverse=True) for spellings in by_pattern.values()]
        self._automaton = AhoCorasick(by_pattern) if by_pattern else None

    def find(self, text: str) -> list[Entry]:
        """Where matches overlap, the longest wins."""
        if self._automaton is None:
            return []
        matches = []
        for index, start, end in self._automaton.find_matches_as_indexes(folded(text), overlapping=True):
            for capitals, guards_start, guards_end, entry in self._spellings[index]:
                if guards_start and start and joins_a_word(text[start - 1]):
                    continue
                if guards_end and end < len(text) and joins_a_word(text[end]):
                    continue
                if not capitals or _plain(text[start:end]) == capitals or text[start:end].isupper():
                    matches.append((start - end, start, end, entry))
                    break
        taken, found = bytearray(len(text)), set()
        for _, start, end, entry in sorted(matches):
            if taken.find(1, start, end) < 0:
                taken[start:end] = b"\1" * (end - start)
                found.add(entry)
        return sorted(found)


def _spell(term: Term, written: str) -> tuple[str, _Spelling]:
    text, source = _plain(_tidy(written)), _tidy(term.source)
    any_ending = written.rstrip().endswith(ANY_ENDING)
    # A stem is no word, so the model is shown the term that it belongs to.
    shown = source if any_ending else _tidy(written)
    target, note = _tidy(term.target), " ".join(clean_text(term.note).split())
    line = f"- {shown} = {target}" + (f" ({note})" if note else "")
    entry = Entry(source, line, (target, *map(_tidy, term.forms)))
    takes_particles = unicodedata.name(text[-1], "").startswith("HANGUL")
    guards_end = joins_a_word(text[-1]) and not any_ending and not takes_particles
    return folded(text), _Spelling(
        text if text != text.lower() else "", joins_a_word(text[0]), guards_end, entry
    )


def _tidy(written: str) -> str:
    return stem(clean_text(written))


def glossary_message(entries: Sequence[Entry]) -> str:
    return "\n".join([_HEADING, *dict.fromkeys(entry.line for entry in entries)])
