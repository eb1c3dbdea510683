"""Keeps what the user stated, word for word: a small model's summary of a summary soon loses it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from corral.agent.history.sizes import clip
from corral.agent.state.conversation import UserInput
from corral.agent.state.records import Statement
from corral.inference.prompt_size import size_of
from corral.text.ranking import terms

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_ABOUT_THE_USER = re.compile(r"\b(?:my|our|I|we|remember|note|always|never|call me)\b", re.IGNORECASE)
_NAME_OR_NUMBER = re.compile(r"\d|\s[A-Z]")
_CLAUSE_END = re.compile(r"[,;:，；：]")
_LONGEST = 60
_OLDEST_KEPT, _NEWEST_KEPT = 100, 400
_SHARE_FOR_OLDEST = 2 / 3
# Being one rank lower within its input counts against a statement as much as being this many inputs away.
_INPUTS_PER_RANK = 3
_LEAST_OVERLAP = 0.3  # reached by sharing one word that at most three statements have
_RECALLED_AT_ONCE = 3
_PER_LINE = 2


def with_statements(stated: Sequence[Statement], inputs: Iterable[UserInput]) -> tuple[Statement, ...]:
    known = {text: ordinal for ordinal, text in stated}
    for each in inputs:
        for text in _statements_in(each.text):
            known.setdefault(text, each.position[0])
    every = [(ordinal, text) for text, ordinal in known.items()]
    return (*every[:_OLDEST_KEPT], *every[_OLDEST_KEPT:][-_NEWEST_KEPT:])


def _statements_in(text: str) -> Iterator[str]:
    for sentence in map(str.strip, _SENTENCE_END.split(text)):
        states_something = _ABOUT_THE_USER.search(sentence) or _CLAUSE_END.search(sentence)
        while size_of(sentence) > 2 and (states_something or not sentence.endswith(("?", "？"))):
            part = clip(sentence, _LONGEST)
            part = part if part == sentence else part.rpartition(" ")[0] or part
            yield part
            sentence = sentence[len(part) :].lstrip()


def always_shown(stated: Sequence[Statement], room: int) -> tuple[str, ...]:
    """The statements that go into every prompt. Where not all fit, the oldest and the newest stay.

    What is set out at the start usually holds throughout, and the newest may correct it. Each input's best
    statement goes before any input's second best, so that one long input cannot take all the room.
    """
    ranks = list(_ranks(stated))
    last = stated[-1][0] if stated else 0
    chosen: set[int] = set()
    used = 0
    for origin, limit in ((0, room * _SHARE_FOR_OLDEST), (last, room)):
        distances = [
            (abs(ordinal - origin) + 1 + _INPUTS_PER_RANK * rank) * (1 if is_new else 2)
            for (ordinal, _), (rank, is_new) in zip(stated, ranks, strict=True)
        ]
        for index in sorted(range(len(stated)), key=distances.__getitem__):
            if index not in chosen and used + (size := size_of(stated[index][1]) + _PER_LINE) <= limit:
                chosen.add(index)
                used += size
    return tuple(stated[index][1] for index in sorted(chosen))


def _ranks(stated: Sequence[Statement]) -> Iterator[tuple[int, bool]]:
    """For each statement: its rank among those of the same input, and whether many of its words are new."""
    seen: set[str] = set()
    for _, of_input in groupby(stated, key=lambda statement: statement[0]):
        novelty, worth = [], []
        for _, text in of_input:
            novelty.append(len(_words(text) - seen) * 3 > len(_words(text)))
            worth.append(novelty[-1] + sum(bool(c.search(text)) for c in (_ABOUT_THE_USER, _NAME_OR_NUMBER)))
            seen |= _words(text)
        best_first = sorted(range(len(worth)), key=lambda index: -worth[index])
        rank_of = {index: rank for rank, index in enumerate(best_first)}
        yield from ((rank_of[index], is_new) for index, is_new in enumerate(novelty))


class StatementIndex:
    """Finds statements that have left the prompt, when a new input shares rare words with them."""

    def __init__(self, stated: Sequence[Statement], shown: Iterable[str]) -> None:
        self._texts = [text for _, text in stated]
        self._statements_with = Counter(word for text in self._texts for word in _words(text))
        self._shown = set(shown)

    def recall(self, text: str, room: int) -> list[str]:
        if self._shown.issuperset(self._texts):
            return []
        wanted = set(terms(text))
        overlaps = [
            sum(1 / self._statements_with[word] for word in _words(each) & wanted) for each in self._texts
        ]
        best = sorted(range(len(overlaps)), key=lambda index: (-overlaps[index], -index))[:_RECALLED_AT_ONCE]
        chosen = []
        for index in best:
            is_wanted = overlaps[index] >= _LEAST_OVERLAP and self._texts[index] not in self._shown
            if is_wanted and (room := room - size_of(self._texts[index]) - _PER_LINE) >= 0:
                chosen.append(index)
        recalled = [self._texts[index] for index in sorted(chosen)]
        self._shown.update(recalled)
        return recalled


@lru_cache(maxsize=8192)
def _words(statement: str) -> frozenset[str]:
    return frozenset(terms(statement))
