"""Matches the paragraphs that were written with those of the file that a person has edited."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from corral.api.batches.paragraphs import trigrams

# How many old paragraphs may become how many new ones, as in Gale and Church's alignment of sentences.
_SHAPES = ((1, 1), (1, 0), (0, 1), (1, 2), (2, 1), (1, 3), (3, 1))
_IN_PLACE_BONUS = 5
_LEAST_SHARE_OF_A_PART = 0.3
_SLACK = 5
_MOST_PAIRS = 100_000


class Match(NamedTuple):
    old: range
    new: range


def align(old: Sequence[str], new: Sequence[str]) -> list[Match]:
    """Each paragraph of either is in one match, in order."""
    matches: list[Match] = []
    done = Match(range(0), range(0))
    for block in [*_changed_blocks(old, new), Match(range(len(old), len(old)), range(len(new), len(new)))]:
        same = zip(range(done.old.stop, block.old.start), range(done.new.stop, block.new.start), strict=True)
        matches += (Match(range(i, i + 1), range(j, j + 1)) for i, j in same)
        matches += _best_matches(old, new, block)
        done = block
    return matches


def _changed_blocks(old: Sequence[str], new: Sequence[str]) -> Iterator[Match]:
    """With one unchanged paragraph on either side, which may be what a new one was split from."""
    held: Match | None = None
    for kind, i, i_end, j, j_end in SequenceMatcher(None, old, new).get_opcodes():
        if kind == "equal":
            continue
        before, after = (i > 0 and j > 0), (i_end < len(old) and j_end < len(new))
        block = Match(range(i - before, i_end + after), range(j - before, j_end + after))
        if held and block.old.start < held.old.stop:
            block = Match(range(held.old.start, block.old.stop), range(held.new.start, block.new.stop))
        elif held:
            yield held
        held = block
    if held:
        yield held


def _best_matches(old: Sequence[str], new: Sequence[str], block: Match) -> list[Match]:
    """Those that keep most text with its paragraph. Of a huge block that is unlike the old, none."""
    olds, news = [trigrams(old[i]) for i in block.old], [trigrams(new[j]) for j in block.new]
    surplus = len(news) - len(olds)
    if len(olds) * (abs(surplus) + 2 * _SLACK) > _MOST_PAIRS and surplus:
        return [Match(block.old, range(0)), Match(range(0), block.new)]
    best: dict[tuple[int, int], tuple[float, int, int]] = {(0, 0): (0, 0, 0)}
    for i in range(len(olds) + 1):
        for j in range(
            max(i + min(surplus, 0) - _SLACK, 0), min(i + max(surplus, 0) + _SLACK, len(news)) + 1
        ):
            shapes = [(a, b) for a, b in _SHAPES if (i - a, j - b) in best]
            ways = [
                (best[i - a, j - b][0] + _score(olds[i - a : i], news[j - b : j]), a, b) for a, b in shapes
            ]
            if ways:
                best[i, j] = max(ways, key=lambda way: way[0])
    matches, i, j = [], len(olds), len(news)
    while i or j:
        _, a, b = best[i, j]
        matches.append(Match(block.old[i - a : i], block.new[j - b : j]))
        i, j = i - a, j - b
    return matches[::-1]


def _score(olds: Sequence[frozenset[str]], news: Sequence[frozenset[str]]) -> float:
    if not (olds and news):
        return 0
    shared = len(frozenset().union(*olds) & frozenset().union(*news))
    # Any two paragraphs share some trigrams by chance, so each further one must bring more than those.
    further = sorted(len(each) for each in (olds if len(olds) > 1 else news))[:-1]
    return shared + _IN_PLACE_BONUS - _LEAST_SHARE_OF_A_PART * sum(further) - len(further)
