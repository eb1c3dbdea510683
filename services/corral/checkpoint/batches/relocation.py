"""Finds each correction's paragraph again after the source was edited. It reads and stores nothing."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace

from corral.api.batches.paragraphs import Span, common_start, similarity, trigrams, wording
from corral.api.batches.terms import joins_a_word
from corral.checkpoint.batches.corrections import Correction
from corral.checkpoint.batches.matching import (
    LEAST_SIMILARITY,
    MOST_CANDIDATES,
    Matching,
    Version,
    grouped,
    is_distinctive,
)
from corral.checkpoint.batches.texts import FileText


def relocate(
    old_files: Sequence[FileText], new_files: Sequence[FileText], corrections: Sequence[Correction]
) -> list[Correction]:
    """Takes the files that differ, and the corrections that are in them or have no paragraph.

    All are returned. One whose paragraph was edited covers the new text, and keeps its old source.
    """
    old, new = Version(old_files), Version(new_files)
    matching = Matching(old, new)
    covered = {each: old.covered_by(each.file, each.start, each.end) for each in corrections if each.length}
    matching.link_edited(index for each, within in covered.items() if not each.kept for index in within)
    moved = [_moved(each, covered.get(each, range(0)), old, new, matching.links) for each in corrections]
    unmatched = grouped(new.items, matching.taken, lambda item: item.key)
    for index, each in enumerate(corrections):
        is_edited = each.kept and each.length  # kept text does not stand for part of an edited paragraph
        if not (moved[index].length or is_edited):
            moved[index] = _returned(moved[index], new, unmatched)
    return _without_overlaps(moved)


def _moved(
    correction: Correction, within: range, old: Version, new: Version, links: dict[int, int]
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


def _returned(correction: Correction, new: Version, unmatched: dict[Hashable, list[int]]) -> Correction:
    """Looks among the new paragraphs for the source of a correction that has none."""
    files = [new.items[index].file for index in new.ranges.get(correction.file, range(0))[:1]]
    if is_distinctive(correction.source_text):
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
    parts = [span for span in spans if is_distinctive(source) or span[0] == correction.start]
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
