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
_TURNS_PER_PLACE = 3
_TELLING_OVERLAP = 0.3  # as of one word that at most three statements have
_RECALLED_AT_ONCE = 3
_PER_LINE = 2


def with_statements(stated: Sequence[Statement], inputs: Iterable[UserInput]) -> tuple[Statement, ...]:
    known = {text: turn for turn, text in stated}
    for asked in inputs:
        for text in _statements_in(asked.text):
            known.setdefault(text, asked.position[0])
    every = [(turn, text) for text, turn in known.items()]
    return (*every[:_OLDEST_KEPT], *every[_OLDEST_KEPT:][-_NEWEST_KEPT:])


def _statements_in(text: str) -> Iterator[str]:
    for sentence in map(str.strip, _SENTENCE_END.split(text)):
        states_something = _ABOUT_THE_USER.search(sentence) or _CLAUSE_END.search(sentence)
        while size_of(sentence) > 2 and (states_something or not sentence.endswith(("?", "？"))):
            part = clip(sentence, _LONGEST)
            part = part if part == sentence else part.rpartition(" ")[0] or part
            yield part
            sentence = sentence[len(part) :].lstrip()


def standing(stated: Sequence[Statement], room: int) -> tuple[str, ...]:
    """Those that are in every prompt. Where not all fit, the oldest and the newest stay.

    What is set out at the start usually holds throughout, and the newest may correct it. A turn's best
    statement goes before another's second best, so that one long input cannot take all the room.
    """
    places = list(_places(stated))
    last = stated[-1][0] if stated else 0
    chosen: set[int] = set()
    used = 0
    for origin, limit in ((0, room * _SHARE_FOR_OLDEST), (last, room)):
        distances = [
            (abs(turn - origin) + 1 + _TURNS_PER_PLACE * place) * (1 if is_new else 2)
            for (turn, _), (place, is_new) in zip(stated, places, strict=True)
        ]
        for index in sorted(range(len(stated)), key=distances.__getitem__):
            if index not in chosen and used + (size := size_of(stated[index][1]) + _PER_LINE) <= limit:
                chosen.add(index)
                used += size
    return tuple(stated[index][1] for index in sorted(chosen))


def _places(stated: Sequence[Statement]) -> Iterator[tuple[int, bool]]:
    """For each statement, how many of its turn are worth more, and whether it says much that is new."""
    seen: set[str] = set()
    for _, of_turn in groupby(stated, key=lambda statement: statement[0]):
        novelty, worth = [], []
        for _, text in of_turn:
            novelty.append(len(_words(text) - seen) * 3 > len(_words(text)))
            worth.append(novelty[-1] + sum(bool(c.search(text)) for c in (_ABOUT_THE_USER, _NAME_OR_NUMBER)))
            seen |= _words(text)
        best_first = sorted(range(len(worth)), key=lambda index: -worth[index])
        place_of = {index: place for place, index in enumerate(best_first)}
        yield from ((place_of[index], is_new) for index, is_new in enumerate(novelty))


class Shelf:
    """The statements that are not in the prompt. An input that shares rare words with some gets them back."""

    def __init__(self, stated: Sequence[Statement], shown: Iterable[str]) -> None:
        self._texts = [text for _, text in stated]
        self._holders = Counter(word for text in self._texts for word in _words(text))
        self._shown = set(shown)

    def recall(self, text: str, room: int) -> list[str]:
        if self._shown.issuperset(self._texts):
            return []
        wanted = set(terms(text))
        overlaps = [sum(1 / self._holders[word] for word in _words(each) & wanted) for each in self._texts]
        best = sorted(range(len(overlaps)), key=lambda index: (-overlaps[index], -index))[:_RECALLED_AT_ONCE]
        chosen = []
        for index in best:
            is_wanted = overlaps[index] >= _TELLING_OVERLAP and self._texts[index] not in self._shown
            if is_wanted and (room := room - size_of(self._texts[index]) - _PER_LINE) >= 0:
                chosen.append(index)
        recalled = [self._texts[index] for index in sorted(chosen)]
        self._shown.update(recalled)
        return recalled


@lru_cache(maxsize=8192)
def _words(statement: str) -> frozenset[str]:
    return frozenset(terms(statement))
