"""Finds the terms that occur in a text, and words them for the model."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick

from corral.api.batches.parts import clean_text
from corral.api.batches.terms import ANY_ENDING, joins_a_word, stem
from corral.api.v1.checkpoint_pb2 import Term

MATCHER_VERSION = 2
"""Named in plans. It is in no key: a new matcher costs calls only where it finds other terms."""

_HEADING = "Use these terms exactly as given:"
_WIDE_OR_NARROW = re.compile("[\uff01-\uffee]+")
_KATAKANA = re.compile("[ァ-ヺー]")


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
    exceptions: tuple[str, ...]
    entry: Entry


def _continues(neighbour: str, edge: str) -> bool:
    """Whether a match with this edge is only part of a word. Japanese sets no words apart but loanwords."""
    return bool(_KATAKANA.match(neighbour)) if _KATAKANA.match(edge) else joins_a_word(neighbour)


def plain(text: str) -> str:
    """With one spelling for what writers use alike: Russian's two e's, letters' widths, and spaces."""
    if not text.isascii():
        text = _WIDE_OR_NARROW.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
        text = text.replace("\N{NO-BREAK SPACE}", " ").replace("’", "'").replace("ё", "е").replace("Ё", "Е")
    return text.replace("\n", " ")


def folded(text: str) -> str:
    """Each character of a `plain` text stays in its place."""
    return plain(text).replace("İ", "i").lower().replace("ς", "σ")


def whole_word(word: str) -> str:
    """A pattern for the word as written, where it is no part of another."""
    letter = r"[^\W_\u3040-\u30ff\u3400-\u9fff]"
    start = f"(?<!{letter})" if joins_a_word(word[0]) else ""
    return start + re.escape(word) + (f"(?!{letter})" if _ends_at_a_space(word) else "")


def _ends_at_a_space(word: str) -> bool:
    takes_particles = unicodedata.name(word[-1], "").startswith("HANGUL")
    return joins_a_word(word[-1]) and not takes_particles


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

    @property
    def lines(self) -> set[str]:
        return {spelling.entry.line for spellings in self._spellings for spelling in spellings}

    def find(self, text: str) -> list[Entry]:
        """Where matches overlap, the longest wins."""
        if self._automaton is None:
            return []
        matches, text = [], plain(text)
        searched = folded(text)
        for index, start, end in self._automaton.find_matches_as_indexes(searched, overlapping=True):
            for capitals, guards_start, guards_end, exceptions, entry in self._spellings[index]:
                if guards_start and start and _continues(text[start - 1], text[start]):
                    continue
                if guards_end and end < len(text) and _continues(text[end], text[end - 1]):
                    continue
                if exceptions and _lies_in_any(searched, start, end, exceptions):
                    continue
                if not capitals or text[start:end] == capitals or text[start:end].isupper():
                    matches.append((start - end, start, end, entry))
                    break
        taken, found = bytearray(len(text)), set()
        for _, start, end, entry in sorted(matches):
            if taken.find(1, start, end) < 0:
                taken[start:end] = b"\1" * (end - start)
                found.add(entry)
        return sorted(found)


def _lies_in_any(text: str, start: int, end: int, words: Sequence[str]) -> bool:
    return any(text.find(word, max(end - len(word), 0), start + len(word)) >= 0 for word in words)


def _spell(term: Term, written: str) -> tuple[str, _Spelling]:
    text, source = plain(tidy(written)), tidy(term.source)
    any_ending = written.rstrip().endswith(ANY_ENDING)
    # A stem is no word, so the model is shown the term that it belongs to.
    shown = source if any_ending else tidy(written)
    target, note = tidy(term.target), "; ".join(filter(None, (term.note, term.details)))
    note = " ".join(clean_text(note).split())
    line = f"- {shown} = {target}" + (f" ({note})" if note else "")
    entry = Entry(source, line, (target, *map(tidy, term.forms)))
    guards_start = joins_a_word(text[0]) or bool(_KATAKANA.match(text[0]))
    guards_end = (_ends_at_a_space(text) or bool(_KATAKANA.match(text[-1]))) and not any_ending
    exceptions = tuple(folded(tidy(word)) for word in term.exceptions)
    return folded(text), _Spelling(
        text if text != text.lower() else "", guards_start, guards_end, exceptions, entry
    )


def tidy(written: str) -> str:
    return stem(clean_text(written))


def glossary_message(entries: Sequence[Entry]) -> str:
    return "\n".join([_HEADING, *dict.fromkeys(entry.line for entry in entries)])
