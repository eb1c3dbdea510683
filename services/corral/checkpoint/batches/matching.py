"""Matches the paragraphs of two versions of a book.

They are matched as in Heckel's diff: one that occurs once in both versions is the same paragraph, and so are
equal neighbours of matched ones. That follows moves, renamed and split files, and repeated lines.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from corral.api.batches.paragraphs import similarity, trigrams, wording
from corral.checkpoint.batches.texts import FileText

_DISTINCTIVE_BYTES = 24  # a shorter paragraph, such as "Yes.", may well be in another chapter by chance
LEAST_SIMILARITY = 0.5
MOST_CANDIDATES = 200


class _Item(NamedTuple):
    """A paragraph, or with no length the start or the end of its file."""

    file: FileText
    start: int
    end: int
    key: int

    @property
    def text(self) -> str:
        return self.file.text[self.start : self.end]


class Version:
    """The paragraphs of some files, in one list."""

    def __init__(self, files: Iterable[FileText]) -> None:
        self.items: list[_Item] = []
        self.ranges: dict[str, range] = {}
        for file in files:
            first = len(self.items)
            self.items.append(_Item(file, 0, 0, hash((file.name, "start"))))
            self.items += (_Item(file, a, b, hash(wording(file.text[a:b]))) for a, b in file.paragraphs())
            self.items.append(_Item(file, len(file.text), len(file.text), hash((file.name, "end"))))
            self.ranges[file.name] = range(first, len(self.items))

    def covered_by(self, file: str, start: int, end: int) -> range:
        within = self.ranges[file]
        first = bisect_right(self.items, start, within.start, within.stop, key=lambda item: item.end)
        return range(first, bisect_left(self.items, end, first, within.stop, key=lambda item: item.start))


class Matching:
    def __init__(self, old: Version, new: Version) -> None:
        self._old, self._new = old.items, new.items
        self._in_both = old.ranges.keys() & new.ranges.keys()
        self.links: dict[int, int] = {}
        """From an old item to the new one that it has become."""
        self.taken: set[int] = set()
        self._link_unique(lambda item: (item.file.name, item.key))
        self._link_unique(lambda item: item.key, self._is_no_coincidence)
        self._successors = self._find_successors(old, new)
        self._link_in_order()
        for name, successor in self._successors.items():
            # These let an edit of a renamed file's first or last paragraph be found.
            if successor in new.ranges:
                self._link(old.ranges[name][0], new.ranges[successor][0])
                self._link(old.ranges[name][-1], new.ranges[successor][-1])

    def _link(self, old: int, new: int) -> None:
        self.links[old] = new
        self.taken.add(new)

    def _are_free_and_equal(self, old: int, new: int) -> bool:
        exist = 0 <= old < len(self._old) and 0 <= new < len(self._new)
        is_free = exist and old not in self.links and new not in self.taken
        return is_free and self._old[old].key == self._new[new].key and bool(self._old[old].text)

    def _link_unique(
        self, key: Callable[[_Item], Hashable], is_sure: Callable[[int, int], bool] | None = None
    ) -> None:
        olds, news = grouped(self._old, self.links, key), grouped(self._new, self.taken, key)
        unique = [(old[0], news[k][0]) for k, old in olds.items() if len(old) == len(news.get(k, ())) == 1]
        anchors = [pair for pair in unique if is_sure is None or is_sure(*pair)]
        for pair in anchors:
            self._link(*pair)
        for step in (1, -1):
            for old, new in anchors:
                while self._are_free_and_equal(old := old + step, new := new + step):
                    self._link(old, new)

    def _is_no_coincidence(self, old: int, new: int) -> bool:
        """A finished chapter that leaves and a new one that comes may both have a short line."""
        was_moved = {self._old[old].file.name, self._new[new].file.name} <= self._in_both
        has_neighbour = any(self._are_free_and_equal(old + step, new + step) for step in (1, -1))
        return was_moved or has_neighbour or is_distinctive(self._old[old].text)

    def _find_successors(self, old: Version, new: Version) -> dict[str, str]:
        """For each old file, the new one with its name, else with its text, else with most paragraphs."""
        added = {
            new.items[r.start].file.text: name for name, r in new.ranges.items() if name not in old.ranges
        }
        successors = {}
        for name, within in old.ranges.items():
            votes = Counter(self._new[self.links[i]].file.name for i in within if i in self.links)
            most = (other for other, count in votes.most_common(1) if 2 * count >= len(within) - 2)
            same_text = added.get(self._old[within.start].file.text)
            successors[name] = name if name in new.ranges else same_text or next(most, "")
        return successors

    def _link_in_order(self) -> None:
        olds = grouped(self._old, self.links, lambda item: (self._successors[item.file.name], item.key))
        news = grouped(self._new, self.taken, lambda item: (item.file.name, item.key))
        for key, indexes in olds.items():
            for pair in zip(indexes, news.get(key, ()), strict=False):
                self._link(*pair)

    def link_edited(self, wanted: Iterable[int]) -> None:
        """Links paragraphs that are gone to the most similar new ones, or to those in their very place."""
        free = [index for index, item in enumerate(self._new) if index not in self.taken and item.text]
        grams = cache(lambda index: trigrams(self._new[index].text))
        linked, gone = sorted(self.links), sorted(set(wanted) - self.links.keys())
        scored = []
        for old in gone:
            own = trigrams(self._old[old].text)
            scores = ((similarity(own, grams(new)), new) for new in self._candidates(old, linked, free))
            scored += [(-score, old, new) for score, new in scores if score >= LEAST_SIMILARITY]
        for _, old, new in sorted(scored):
            if old not in self.links and new not in self.taken:
                self._link(old, new)
        for old in gone:
            new = self.links.get(old - 1, -2) + 1
            if old not in self.links and self.links.get(old + 1) == new + 1 and new not in self.taken:
                self._link(old, new)

    def _candidates(self, old: int, linked: Sequence[int], free: Sequence[int]) -> set[int]:
        """Free paragraphs around where its nearest linked neighbours put it, in their files."""
        name, at = self._old[old].file.name, bisect_left(linked, old)
        neighbours = [each for each in linked[max(at - 1, 0) : at + 1] if self._old[each].file.name == name]
        candidates: set[int] = set()
        for neighbour in neighbours:
            file = self._new[self.links[neighbour]].file
            middle, half = bisect_left(free, self.links[neighbour] + old - neighbour), MOST_CANDIDATES // 2
            candidates |= {
                new for new in free[max(middle - half, 0) : middle + half] if self._new[new].file is file
            }
        return candidates


def grouped(
    items: Sequence[_Item], used: Iterable[int], key: Callable[[_Item], Hashable]
) -> dict[Hashable, list[int]]:
    groups, skipped = defaultdict(list), set(used)
    for index, item in enumerate(items):
        if index not in skipped:
            groups[key(item)].append(index)
    return groups


def is_distinctive(text: str) -> bool:
    return len(text.encode()) >= _DISTINCTIVE_BYTES
