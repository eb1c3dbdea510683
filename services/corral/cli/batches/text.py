"""A .txt or .md file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import BinaryIO

from corral.api.batches.paragraphs import ANY_LINE_END, BLANK_LINE, spans_between, split
from corral.api.batches.parts import MAX_TEXT_CHARS, clean_text, parts_of_text
from corral.api.rest.batches import Paragraph
from corral.cli.batches.aligning import Match, align
from corral.cli.batches.paragraphs import excerpt, marks_problem, whole_paragraphs
from corral.cli.batches.source import ChunksOf, Edit, Edits, Source, WrittenText
from corral.formats.text import InputFile

_MOST_OUTPUT_BYTES = 8 * MAX_TEXT_CHARS


class TextFile(Source):
    def texts(self) -> Iterator[tuple[str, Iterable[str]]]:
        yield self.name, parts_of_text(clean_text(self.file.text(MAX_TEXT_CHARS)))

    async def write(self, output: BinaryIO, chunks_of: ChunksOf, note: Callable[[WrittenText], None]) -> None:
        chunks = [chunk async for chunk in chunks_of(self.name)]
        output.write("".join(chunk.before for chunk in chunks[:1]).encode())
        for shown in whole_paragraphs(chunks, self._goes_on):
            if self.settings.bilingual and shown.text != shown.source:
                note(WrittenText(shown.label, shown.start, "", shown.source, "\n\n"))
                output.write(f"{shown.source}\n\n".encode())
            note(shown)
            output.write(f"{shown.text}{shown.after}".encode())

    def _goes_on(self, piece: Paragraph) -> bool:
        """In Markdown, code that directly follows a line of text counts as one paragraph with it."""
        return piece.continues or (self.path.suffix.lower() != ".txt" and not BLANK_LINE.search(piece.after))

    def edits_in(self, output: InputFile, shown: Sequence[WrittenText]) -> Edits:
        text = clean_text(output.text(_MOST_OUTPUT_BYTES))
        breaks = BLANK_LINE if all(BLANK_LINE.search(each.after) for each in shown[:-1]) else ANY_LINE_END
        olds = [
            (index, _tidy(paragraph))
            for index, each in enumerate(shown)
            for paragraph in split(each.text, breaks)
        ]
        spans = list(spans_between(breaks, text, 0, len(text)))
        news = [_tidy(text[start:end]) for start, end in spans]
        edits = Edits()
        for old, new in _by_shown(align([each for _, each in olds], news), [index for index, _ in olds]):
            if [olds[index][1] for index in old] == news[new.start : new.stop]:
                continue
            if not new:
                gone = (
                    f"the paragraph {excerpt(olds[old.start][1])} is gone; put it back, or delete its source"
                )
                return Edits(problems=[gone])  # nor is it then certain what became of its neighbours
            indexes = range(olds[old.start][0], olds[old[-1]][0] + 1)
            _add(edits, shown, indexes, text[spans[new.start][0] : spans[new[-1]][1]])
        return edits if olds or not news else Edits(problems=["it has text, and its source has none"])


def _tidy(paragraph: str) -> str:
    return "\n".join(" ".join(line.split()) for line in clean_text(paragraph).split("\n"))


def _by_shown(matches: Sequence[Match], owners: Sequence[int]) -> list[Match]:
    """One for each written text, or for those that were joined. A new paragraph goes with the one before."""
    groups: list[Match] = []
    position = 0
    for old, new in matches:
        start, position = position, position + len(new)
        if groups and (not old or not groups[-1].old or owners[old.start] == owners[groups[-1].old[-1]]):
            last = groups.pop()
            olds = range(last.old.start, last.old.stop + len(old))
            groups.append(Match(olds, range(last.new.start, position)))
        else:
            groups.append(Match(old or range(0), range(start, position)))
    return [group for group in groups if group.old]


def _add(edits: Edits, shown: Sequence[WrittenText], indexes: range, text: str) -> None:
    *others, last = written = shown[indexes.start : indexes.stop]
    if not all(each.source for each in written):
        edits.problems.append(f"{excerpt(text)} changes the source text; edit that in the source file")
    elif problem := marks_problem(text):
        edits.problems.append(problem)
    else:
        source = "".join(each.source + each.after for each in others) + last.source
        edits.found.append(Edit(indexes, written[0]._replace(source=source, text=text, after=last.after)))
