"""An .epub, .docx or .srt file: each paragraph goes back into the place that it came from."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from corral.api.batches import tags
from corral.api.batches.paragraphs import split, without_spaces
from corral.api.batches.parts import clean_text, parts_of_text
from corral.cli.batches.aligning import align
from corral.cli.batches.paragraphs import excerpt, marks_problem, whole_paragraphs
from corral.cli.batches.source import ChunksOf, Edit, Edits, Source, WrittenText
from corral.formats.documents import Document, Replacement
from corral.formats.text import InputFile

ENDINGS = (".epub", ".docx", ".srt")


class DocumentFile(Source):
    format = "tagged"

    def _document(self, file: InputFile) -> Document:
        """Each library is slow to import, and a batch seldom needs them all."""
        if file.ending == ".epub":
            from corral.formats.epub import Epub

            return Epub(file, self.settings.language)
        if file.ending == ".docx":
            from corral.formats.word import Word

            return Word(file, self.settings.language)
        from corral.formats.subtitles import Subtitles

        return Subtitles(file, self.settings.language)

    def _label(self, section: str) -> str:
        """The pages of the only book need no more than their own names."""
        is_only_book = self.file.ending == ".epub" and not self.in_folder
        return section if is_only_book else f"{self.name}/{section}".rstrip("/")

    def _sections(self, file: InputFile) -> dict[str, list[str]]:
        return {self._label(name): paragraphs for name, paragraphs in self._document(file).sections()}

    def texts(self) -> Iterator[tuple[str, Iterable[str]]]:
        for name, paragraphs in self._document(self.file).sections():
            yield self._label(name), parts_of_text("\n\n".join(paragraphs))

    async def write(self, output: BinaryIO, chunks_of: ChunksOf, note: Callable[[WrittenText], None]) -> None:
        document, shown = self._document(self.file), {}
        for name, _ in document.sections():
            paragraphs = whole_paragraphs([chunk async for chunk in chunks_of(self._label(name))])
            shown[name] = [
                self._with_original(one) for each in paragraphs for one in _one_for_each_source(each)
            ]
        with TemporaryDirectory() as folder:
            with (made := Path(folder, self.path.name)).open("w+b") as file:
                document.write(
                    file, {n: [Replacement(e.text, e.original) for e in s] for n, s in shown.items()}
                )
                file.seek(0)
                shutil.copyfileobj(file, output)
            for name, read_back in self._document(InputFile.at(made)).sections():
                for each in _with_read_back(self._label(name), shown[name], read_back):
                    note(each)

    def _with_original(self, shown: WrittenText) -> WrittenText:
        is_wanted = self.settings.bilingual and shown.text != shown.source
        return shown._replace(original=tags.unescape(tags.without_tags(shown.source))) if is_wanted else shown

    def edits_in(self, output: InputFile, shown: Sequence[WrittenText]) -> Edits:
        sections, edits = self._sections(output), Edits()
        for label, group in groupby(range(len(shown)), lambda index: shown[index].label):
            indexes, news = list(group), sections.get(label, [])
            matches = align(olds := [shown[index].read_back for index in indexes], news)
            if odd := next((each for each in matches if (len(each.old), len(each.new)) != (1, 1)), None):
                where = excerpt(tags.without_tags(olds[odd.old.start] if odd.old else news[odd.new.start]))
                edits.problems.append(
                    f"a paragraph was added, removed, joined or split at {where}; undo that"
                )
                continue
            for index, new in zip(indexes, news, strict=True):
                if new != shown[index].read_back:
                    _add(edits, index, shown[index], new)
        written = {each.label for each in shown}
        for label, news in sections.items():
            # An EPUB's titles are read only with `language`, which may have been set since it was written.
            if news and label not in written and not label.endswith((".opf", ".ncx")):
                where = excerpt(tags.without_tags(news[0]))
                edits.problems.append(f"{where} is in a part that its source lacks; add it to the source")
        return edits


def _one_for_each_source(shown: WrittenText) -> list[WrittenText]:
    """A text that was not held to its source's paragraphs is spread over them in order."""
    count, texts = len(split(shown.source)), split(shown.text)
    texts = [*texts[: count - 1], "\n".join(texts[count - 1 :]), *[""] * count][:count]
    return [shown._replace(text=text, source=shown.source * (count == 1)) for text in texts]


def _with_read_back(
    label: str, shown: Sequence[WrittenText], read_back: Sequence[str]
) -> Iterator[WrittenText]:
    """A paragraph that was emptied, or a title that now equals another, is not read back."""
    if len(shown) == len(read_back):
        return (each._replace(read_back=text) for each, text in zip(shown, read_back, strict=True))
    matches = align([each.text for each in shown], read_back)
    owners = {new.start: shown[old.start] for old, new in matches if len(old) == len(new) == 1}
    return (
        owners.get(n, WrittenText(label, 0, "", ""))._replace(read_back=text)
        for n, text in enumerate(read_back)
    )


def _add(edits: Edits, index: int, shown: WrittenText, read_back: str) -> None:
    has_original = bool(shown.original) and _after(shown.original, shown.read_back) is not None
    text, where = _after(shown.original * has_original, read_back), excerpt(tags.without_tags(read_back))
    if not shown.source:
        edits.problems.append(
            f"{where} is part of one text for several paragraphs; use `corral batch correct`"
        )
    elif not text:
        edits.problems.append(
            f"{where} changes the source text, or has no other; edit that in the source file"
        )
    elif (renumbered := tags.renumbered(text, like=shown.text)) is None:
        edits.problems.append(f"{where} has gained or lost a link, a picture or a style; undo that")
    elif problem := marks_problem(renumbered):
        edits.problems.append(problem)
    else:
        edits.found.append(
            Edit(range(index, index + 1), shown._replace(text=renumbered, read_back=read_back))
        )


def _after(opening: str, text: str) -> str | None:
    """The rest of a text that starts with `opening`, however its lines are broken."""
    wanted, end = without_spaces(clean_text(opening)), 0
    for letter in wanted:
        while text[end : end + 1].isspace():
            end += 1
        if text[end : end + 1] != letter:
            return None
        end += 1
    return text[end:].strip()
