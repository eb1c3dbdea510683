"""Keeps what the user stated, word for word: a small model's summary of a summary soon loses it."""

import re
from collections.abc import Iterable, Sequence

from corral.agent.history.sizes import size_of
from corral.common.ranking import terms

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_LONGEST = 80
_ABOUT_THE_USER = re.compile(r"\b(?:my|our|I|we|remember|note|always|never|call me)\b", re.IGNORECASE)
_SHARE_FOR_OLDEST = 2 / 3


def keep_statements(kept: Sequence[str], inputs: Iterable[str], room: int) -> tuple[str, ...]:
    """Adds the inputs' statements to those kept. Where not all fit, the oldest and the newest stay.

    What is set out at the start usually holds throughout, and the newest may correct it.
    """
    sentences = [sentence.strip() for text in inputs for sentence in _SENTENCE_END.split(text)]
    stated = [each for each in sentences if 2 < size_of(each) <= _LONGEST and not each.endswith(("?", "？"))]
    candidates = list(dict.fromkeys([*kept, *stated]))
    worth = _worth(candidates)
    places = range(len(candidates))
    chosen: set[int] = set()
    used = 0
    for order, limit in ((places, room * _SHARE_FOR_OLDEST), (reversed(places), room)):
        for place in sorted(order, key=lambda place: -worth[place]):
            if place not in chosen and used + (size := size_of(candidates[place]) + 2) <= limit:
                chosen.add(place)
                used += size
    return tuple(candidates[place] for place in sorted(chosen))


def _worth(sentences: Sequence[str]) -> list[int]:
    """More for one that says something new, and for one about the user."""
    seen: set[str] = set()
    worth = []
    for sentence in sentences:
        words = set(terms(sentence))
        is_new = len(words - seen) * 2 > len(words)
        worth.append(is_new + bool(_ABOUT_THE_USER.search(sentence)))
        seen |= words
    return worth
