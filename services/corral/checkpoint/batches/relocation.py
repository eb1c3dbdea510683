"""Finds each correction's paragraph again after the source was edited. It reads and stores nothing.

Paragraphs are matched as in Heckel's diff: one that occurs once in both versions is the same paragraph, and
so are equal neighbours of matched ones. That follows moves, renamed and split files, and repeated lines.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from corral.api.batches.paragraphs import Span, common_start, similarity, trigrams, wording
from corral.api.batches.terms import joins_a_word
from corral.checkpoint.batches.corrections import Correction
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


class _Version:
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


class _Matching:
    def __init__(self, old: _Version, new: _Version) -> None:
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
        olds, news = _grouped(self._old, self.links, key), _grouped(self._new, self.taken, key)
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
        return was_moved or has_neighbour or _is_distinctive(self._old[old].text)

    def _find_successors(self, old: _Version, new: _Version) -> dict[str, str]:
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
        olds = _grouped(self._old, self.links, lambda item: (self._successors[item.file.name], item.key))
        news = _grouped(self._new, self.taken, lambda item: (item.file.name, item.key))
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


def _grouped(
    items: Sequence[_Item], used: Iterable[int], key: Callable[[_Item], Hashable]
) -> dict[Hashable, list[int]]:
    groups, skipped = defaultdict(list), set(used)
    for index, item in enumerate(items):
        if index not in skipped:
            groups[key(item)].append(index)
    return groups


def _is_distinctive(text: str) -> bool:
    return len(text.encode()) >= _DISTINCTIVE_BYTES


def relocate(
    old_files: Sequence[FileText], new_files: Sequence[FileText], corrections: Sequence[Correction]
) -> list[Correction]:
    """Takes the files that differ, and the corrections that are in them or have no paragraph.

    All are returned. One whose paragraph was edited covers the new text, and keeps its old source.
    """
    old, new = _Version(old_files), _Version(new_files)
    matching = _Matching(old, new)
    covered = {each: old.covered_by(each.file, each.start, each.end) for each in corrections if each.length}
    matching.link_edited(index for each, within in covered.items() if not each.kept for index in within)
    moved = [_moved(each, covered.get(each, range(0)), old, new, matching.links) for each in corrections]
    unmatched = _grouped(new.items, matching.taken, lambda item: item.key)
    for index, each in enumerate(corrections):
        is_edited = each.kept and each.length  # kept text does not stand for part of an edited paragraph
        if not (moved[index].length or is_edited):
            moved[index] = _returned(moved[index], new, unmatched)
    return _without_overlaps(moved)


def _moved(
    correction: Correction, within: range, old: _Version, new: _Version, links: dict[int, int]
) -> Correction:
    pairs = [(index, links[index]) for index in within if index in links]
    # Of several paragraphs that it covers, only those that are still together count.
    pairs = [(a, b) for a, b in pairs if 0 <= b - pairs[0][1] <= a - pairs[0][0] + 1]
    pairs = [(a, b) for a, b in pairs if new.items[b].file is new.items[pairs[0][1]].file]
    if not pairs or pairs[-1][1] < pairs[0][1]:
        return replace(correction, length=0)
    (old_first, first), (old_last, last) = ((old.items[a], new.items[b]) for a, b in (pairs[0], pairs[-1]))
    file, source = first.file, correction.source_text
    start = first.start + _offset_after_edit(old_first.text, first.text, correction.start - old_first.start)
    end = last.start + _offset_after_edit(
        old_last.text, last.text, correction.end - old_last.start, last=True
    )
    is_part = correction.start > old_first.start or correction.end < old_last.end
    if is_part and (exact := _nearest(file.text, source, start, (first.start, last.end))):
        start, end = exact
    now = file.text[start:end]
    if not now.strip() or (correction.kept and wording(now) != wording(source)):
        return replace(correction, length=0)
    start += len(now) - len(now.lstrip())
    return replace(correction, file=file.name, start=start, length=len(now.strip()))


def _offset_after_edit(old: str, new: str, offset: int, *, last: bool = False) -> int:
    """An offset within the edited stretch goes to its start, or with `last` to its end."""
    if offset <= 0 or offset >= len(old):
        return 0 if offset <= 0 else len(new)
    same_start = common_start(old, new)
    same_end = common_start(old[same_start:][::-1], new[same_start:][::-1])
    if offset <= same_start:
        return offset
    if offset >= len(old) - same_end:
        return offset + len(new) - len(old)
    return len(new) - same_end if last else same_start


def _occurrences(text: str, wanted: str, within: Span) -> Iterator[Span]:
    start = text.find(wanted, *within)
    while start >= 0:
        yield start, start + len(wanted)
        start = text.find(wanted, start + len(wanted), within[1])


def _nearest(text: str, wanted: str, position: int, within: Span) -> Span | None:
    return min(_occurrences(text, wanted, within), key=lambda span: abs(span[0] - position), default=None)


def _returned(correction: Correction, new: _Version, unmatched: dict[Hashable, list[int]]) -> Correction:
    """Looks among the new paragraphs for the source of a correction that has none."""
    files = [new.items[index].file for index in new.ranges.get(correction.file, range(0))[:1]]
    if _is_distinctive(correction.source_text):
        opening = correction.source_text.partition("\n\n")[0]
        files += [new.items[index].file for index in unmatched.get(hash(wording(opening)), ())[:1]]

    def is_new(file: FileText, span: Span) -> bool:
        index = new.covered_by(file.name, *span).start
        return index in unmatched.get(new.items[index].key, ())

    for file in files:
        if span := find_source(file, correction, is_new):
            return replace(correction, file=file.name, start=span[0], length=span[1] - span[0])
    return correction


def find_source(
    file: FileText, correction: Correction, is_allowed: Callable[[FileText, Span], bool] = lambda *_: True
) -> Span | None:
    """The nearest place that has its source as whole paragraphs, or as a distinctive part of one."""
    text, source = file.text, correction.source_text
    is_in_place = text.startswith(source, correction.start)
    spans = [(correction.start, correction.start + len(source))] * is_in_place
    if not (spans and is_allowed(file, spans[0]) and _is_whole(file, spans[0])):
        spans = [each for each in _occurrences(text, source, (0, len(text))) if is_allowed(file, each)]
    whole = [span for span in spans if _is_whole(file, span)]
    parts = [span for span in spans if _is_distinctive(source) or span[0] == correction.start]
    parts = [span for span in parts if not any(_is_within_word(text, edge) for edge in span)]
    return min(whole or parts, key=lambda span: abs(span[0] - correction.start), default=None)


def _is_within_word(text: str, position: int) -> bool:
    return 0 < position < len(text) and joins_a_word(text[position - 1]) and joins_a_word(text[position])


def _is_whole(file: FileText, span: Span) -> bool:
    start, end = span
    before, after = (
        file.text[max(start - 40, 0) : start].rstrip(" \t\u3000"),
        file.text[end : end + 40].lstrip(" \t"),
    )
    return before[-1:] in ("", "\n") and after[:1] in ("", "\n")


def find_edited(file: FileText, correction: Correction) -> Span | None:
    """The paragraph near its place that is most like its source."""
    spans = sorted(file.paragraphs(), key=lambda span: abs(span[0] - correction.start))[:MOST_CANDIDATES]
    own = trigrams(correction.source_text)
    score, span = max(
        ((similarity(own, trigrams(file.text[a:b])), (a, b)) for a, b in spans), default=(0, None)
    )
    return span if score >= LEAST_SIMILARITY else None


def _without_overlaps(corrections: Sequence[Correction]) -> list[Correction]:
    """Where two of one stage meet, the newer keeps the place, and the older waits unused."""
    taken: dict[tuple[str, str], list[Span]] = defaultdict(list)
    resolved = []
    for each in sorted(corrections, key=lambda each: (each.created_at, each.id), reverse=True):
        spans = taken[each.file, each.stage]
        at = bisect_left(spans, (each.start, each.end))
        is_free = not any(each.overlaps(*span) for span in spans[max(at - 1, 0) : at + 1])
        if each.length and is_free:
            spans.insert(at, (each.start, each.end))
        resolved.append(each if is_free else replace(each, length=0))
    return resolved
