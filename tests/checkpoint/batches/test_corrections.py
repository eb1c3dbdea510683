"""A correction belongs to its paragraph, and is never lost."""

import random
import re

import pytest

from corral.api.rest.batches import ChunkAddress
from corral.api.v1.checkpoint_pb2 import SourceFile
from corral.checkpoint.batches.corrections import Correction
from corral.checkpoint.batches.relocation import relocate
from corral.checkpoint.batches.texts import FileText
from corral.cli.batches.corrections import BatchCorrection, exported_lines, send_corrections
from corral.cli.batches.following import run_to_its_end
from corral.client import CorralError
from tests.fixtures.book import EDIT, in_capitals, paragraph

A, B, C, D = (paragraph(n) for n in range(4))


def files_of(**texts):
    return [FileText(SourceFile(name=name), "\n\n".join(parts)) for name, parts in texts.items()]


def marked_in(**texts):
    """The file and the span of the text between `{` and `}`, and the files without those."""
    plain = files_of(**{name: [re.sub("[{}]", "", each) for each in parts] for name, parts in texts.items()})
    places = [(f.name, f.text.index("{"), f.text.index("}") - 1) for f in files_of(**texts) if "{" in f.text]
    return next(iter(places), None), plain


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"a": [A, f"{{{B}}}"]}, {"a": [C, A, D, f"{{{B}}}"]}),
        ({"a": [A, "Ja.", B, "{Ja.}", C]}, {"a": ["Ja.", D, A, "Ja.", B, "{Ja.}", C]}),
        ({"a": [A, "{Ja.}", B, "Ja.", C]}, {"a": [A, B, "Ja.", C]}),
        ({"a": ["{Ja.}"]}, {"b": ["{Ja.}"]}),
        ({"a": [A, "{Ja.}"]}, {"b": [B, "Ja.", C]}),
        ({"a": [A, B, C, "{Ja.}"]}, {"a": [A, B], "b": [C, "{Ja.}"]}),
        ({"a": [A, f"{{{B}}}"], "b": [C]}, {"a": [A], "b": [f"{{{B}}}", C]}),
        ({"a": [A, f"{{{B}}}", C]}, {"a": [A, D, f"{{{B[:30]}x{B[30:]}}}", C]}),
        ({"a": [A, "{Ja.}", C]}, {"b": [A, "{Nein.}", C]}),
        ({"a": [f"{A} {{{B}}} {C}"]}, {"a": [f"Ja. {A} {{{B}}} {C} Nein."]}),
        ({"a": [f"{A} {{{B}}} {C}"]}, {"a": [f"{A} {{{B[:30]}x{B[30:]}}} {C}"]}),
        ({"a": [A, f"{{{B}", f"{C}}}"]}, {"a": [D, f"{{{B}", f"{C}}}", A]}),
    ],
    ids=[
        "insertions", "a repeated line", "deleted beside its twin", "renamed", "another chapter's line",
        "split", "moved", "a typo", "rewritten in place", "part of a paragraph", "an edited part",
        "two paragraphs",
    ],
)  # fmt: skip
def test_a_correction_follows_its_paragraph(old, new):
    ((name, start, end), old_files), (expected, new_files) = marked_in(**old), marked_in(**new)
    correction = Correction(name, start, end - start, "s", old_files[0].text[start:end], "Mine.")

    (moved,) = relocate(old_files, new_files, [correction])

    assert ((moved.file, moved.start, moved.end) if moved.length else None) == expected
    (back,) = relocate(new_files, old_files, [moved])
    assert back == correction


async def test_a_number_means_what_the_last_run_showed(book):
    await book.run()
    second = book.chapters["ch1.txt"][1]
    book.chapters["ch1.txt"].insert(0, paragraph(9))

    fixed = await book.correct("ch1.txt", 2, "Mine.", definition=(await book.load()).definition)
    await book.costs(1)

    assert (fixed.source, book.paragraphs("ch1.txt")[2]) == (second, "Mine.")


async def test_a_correction_whose_source_changes_is_flagged_until_it_is_confirmed(database_url, new_book):
    book = await new_book(database=database_url)
    await book.run()
    await book.correct("ch1.txt", 3, "Mine.")
    book.chapters["ch1.txt"] = [paragraph(9), *book.chapters["ch1.txt"][:2], f"{paragraph(3)} Ja."]

    (flag,) = (await book.plan(only=["ch1.txt"])).flags
    assert flag.number == 3, "as the last run showed it"
    assert re.fullmatch("correction: its source was “.+” and is now “.+ Ja.”; it reads “Mine.”", flag.reason)
    assert (await book.run(only=["ch1.txt"])).flagged == 1
    assert book.paragraphs("ch1.txt")[3].endswith("] Mine. [/corral]")

    await book.correct("ch1.txt", 4, None, confirm=True)
    assert ((await book.costs(0)).flagged, book.paragraphs("ch1.txt")[3]) == (0, "Mine.")

    gone = book.chapters["ch1.txt"].pop()
    assert "it reads 'Mine.'" in (await book.run(only=["ch2.txt"])).warnings[0]
    book.chapters["ch2.txt"].append(gone)
    assert ((await book.costs(0)).warnings, book.paragraphs("ch2.txt")[3]) == ([], "Mine.")


async def test_corrections_stay_through_other_chunk_sizes_and_stage_names(book):
    book.ollama.reply = in_capitals
    book.chapters = {"a.txt": [A, f"{B} {C}", D]}
    await book.run()
    await book.correct("a.txt", 3, "Mine.")
    await book.correct("a.txt", 4, "One.\n\nTwo.")

    for size, name in ((2000, "translate"), (40, "english"), (100, "english")):
        book.settings["chunk"]["max_chars"], book.stage["name"] = size, name
        assert (await book.run()).flagged == 0
        assert book.paragraphs("a.txt") == [A.upper(), f"{B.upper()} Mine.", "One.", "Two."]


async def test_one_paragraph_is_corrected_at_no_call_and_a_stale_write_is_refused(book):
    book.ollama.reply, book.settings["chunk"] = in_capitals, {}
    book.settings["stages"].append(EDIT | {"gates": {"echo": False}})
    await book.run()
    read = (await book.show("ch2.txt", 1)).chunk

    await book.correct("ch2.txt", 1, "Mine.", paragraph=2, revision=read.revision)
    with pytest.raises(CorralError, match="has changed since you read it"):
        await book.correct("ch2.txt", 1, "Theirs.", revision=read.revision)

    await book.costs(0)
    assert book.paragraphs("ch2.txt") == [read.paragraphs[0].output, "Mine.", read.paragraphs[2].output]


async def test_twins_are_changed_and_named_unless_they_were_corrected_otherwise(book):
    book.chapters = {name: [A] for name in ("a.txt", "b.txt", "c.txt")}
    await book.run()

    assert (await book.correct("c.txt", 1, "Other.", here_only=True)).twins == []
    assert (await book.correct("a.txt", 1, "Mine.")).twins == [ChunkAddress(file="b.txt", number=1)]
    await book.costs(0)
    assert book.written == {"a.txt": "Mine.\n", "b.txt": "Mine.\n", "c.txt": "Other.\n"}


async def test_a_correction_that_has_a_terms_old_word_is_flagged(book):
    await book.run()
    await book.correct("ch1.txt", 2, "The wolf came.")
    await book.correct("ch1.txt", 1, "A wolf, though the source has none.")
    book.terms["Wolf"] = "hound"

    for _ in range(2):
        assert (await book.costs(0)).flagged == 1
    assert "still has 'wolf', and Wolf is now 'hound'" in (await book.plan()).flags[0].reason

    for terms, flagged in (({"Wolf": "wolf"}, 0), ({}, 0), ({"Wolf": "hound"}, 1)):
        book.terms = terms
        assert (await book.costs(0)).flagged == flagged

    await book.correct("ch1.txt", 2, "The hound came, no wolf.")
    assert (await book.costs(0)).flagged == 0


async def test_exported_corrections_return_to_a_batch_that_never_ran(database_url, new_book):
    book = await new_book(database=database_url)
    client = book.stack.client
    await book.run()
    await book.correct("ch1.txt", 2, "Mine.")
    exported = [each async for each in client.corrections("book")]
    await client.delete_batch("book")
    book.chapters["ch1.txt"].insert(0, paragraph(9))

    assert (await client.import_corrections("book", exported)).added == 1
    await book.costs(1)
    assert book.paragraphs("ch1.txt")[2] == "Mine."

    assert (await client.import_corrections("book", exported)).present == 1
    await book.correct("ch1.txt", 3, "Newer.")
    assert "newer" in (await client.import_corrections("book", exported)).refused[0].reason


async def test_a_reroll_pays_for_one_chunk_and_totals_are_the_batchs(book):
    await book.run(max_calls=1)
    await book.reroll("ch1.txt", 1)
    client, address = book.stack.client, ChunkAddress(file="ch1.txt", number=1)

    await client.run_batch("book", chunks=[address])
    ended = await book.ended()

    assert (ended.state, ended.calls, ended.chunks, ended.ok, ended.pending) == ("finished", 1, 6, 1, 5)


async def test_the_old_text_can_be_read_after_a_digest_has_moved(book):
    await book.run()
    old = book.paragraphs("ch1.txt")
    book.ollama.redigest("small")
    await book.stack.http.get("/api/tags")
    assert (await book.show("ch1.txt", 1)).chunk.output == old[0]

    await run_to_its_end(book.stack.client, await book.load(), max_calls=0)
    await book.stack.client.prune_store()

    assert [each.earlier_output async for each in book.stack.client.chunks("book", file="ch1.txt")] == old
    assert [each.text for each in (await book.show("ch1.txt", 1)).stages[0].attempts] == old[:1]


def with_slips(seed):
    def reply(body):
        rng, parts = random.Random(f"{seed}{body}"), in_capitals(body).split("\n\n")
        for slip in rng.sample(["join", "split", "drop", "preamble", "fence", *[""] * 6], 2):
            at = rng.randrange(len(parts))
            if slip == "join":
                parts[at : at + 2] = [re.sub(r"(?<=.)\[\d+\] ", "", " ".join(parts[at : at + 2]))]
            elif slip == "split":
                parts[at] = re.sub(r"(?<=[A-Z]) ", "\n\n", parts[at], count=1)
            elif slip == "drop" and len(parts) > 1:
                del parts[at]
            elif slip == "preamble":
                parts = [f"Here is the translation:\n\n{parts[0]}", *parts[1:]]
            elif slip == "fence":
                return "```\n" + "\n\n".join(parts) + "\n```"
        return "\n\n".join(parts)

    return reply


class Translator:
    """Works on a book at random, and knows what each paragraph must then read."""

    def __init__(self, book, seed):
        self.book, self.rng, self.corrections, self.edited, self.count = (
            book,
            random.Random(seed),
            {},
            set(),
            0,
        )
        book.chapters = {name: [self.new_paragraph() for _ in range(6)] for name in ("a.txt", "b.txt")}

    def new_paragraph(self):
        self.count += 1
        return f"n{self.count} {paragraph(self.count, self.rng.choice([2, 6, 10]))}"

    def edit_the_source(self):
        book, rng = self.book, self.rng
        name, other = rng.choice(sorted(book.chapters)), book.chapters[rng.choice(sorted(book.chapters))]
        chapter = book.chapters[name]
        at, action = (
            rng.randrange(len(chapter)),
            rng.choice(["add", "delete", "move", "typo", "rename", "cut"]),
        )
        if action == "add":
            chapter.insert(at, self.new_paragraph())
        elif action == "typo":
            chapter[at] += "x"
            self.edited.add(chapter[at].split()[0])
        elif action == "rename":
            book.chapters[f"{self.new_paragraph()[:3]}.txt"] = book.chapters.pop(name)
        elif action == "cut":
            book.settings["chunk"]["max_chars"] = rng.choice([100, 200, 400])
        elif len(chapter) > 2:
            gone = chapter.pop(at)
            if action == "move":
                other.insert(rng.randrange(len(other)), gone)

    async def correct(self):
        """By command or in the output file, as the last run left both."""
        chunk = self.rng.choice(
            [each async for each in self.book.stack.client.chunks("book", paragraphs=True)]
        )
        number, piece = self.rng.choice(list(enumerate(chunk.paragraphs, 1)))
        if (name := piece.source.split()[0]) in self.corrections or piece.state != "ok":
            return
        text = self.corrections[name] = f"{piece.output} by hand"
        self.edited.discard(name)
        if self.rng.random() < 0.5:
            await self.book.correct(chunk.file, chunk.number, text, paragraph=number)
        else:
            path = self.book.folder / "out" / chunk.file
            path.write_text(path.read_text().replace(piece.output, text))

    async def check(self):
        assert self.book.result.edits.problems == {}
        stored = [each async for each in self.book.stack.client.corrections("book")]
        assert sorted(each.text for each in stored) == sorted(self.corrections.values())
        in_book = {source.split()[0] for sources in self.book.chapters.values() for source in sources}
        of_deleted = {text for name, text in self.corrections.items() if name not in in_book}
        for file, sources in self.book.chapters.items():
            for source, text in zip(sources, self.book.paragraphs(file), strict=True):
                name, flagged = source.split()[0], re.fullmatch(r"\[corral: .*\] (.*) \[/corral\]", text)
                if (
                    flagged and flagged[1] in of_deleted
                ):  # this paragraph has taken the deleted one's very place
                    continue
                expected = self.corrections.get(name, source if flagged else source.upper())
                assert (flagged[1] if flagged else text) == expected
                assert name not in self.corrections or bool(flagged) == (name in self.edited)


@pytest.mark.parametrize("seed", range(3))
async def test_under_any_edits_and_slips_no_text_is_misplaced_and_no_correction_is_lost(book, seed):
    book.settings |= {"language": "en", "chunk": {"max_chars": 200}}
    book.ollama.reply, translator = with_slips(seed), Translator(book, seed)
    await book.run()

    for _ in range(6):
        await translator.correct()
        await translator.correct()
        translator.edit_the_source()
        await book.run(prune=True)
        await translator.check()


@pytest.mark.parametrize("ending", ["", " Und weiter."], ids=["equal", "similar"])
async def test_an_imported_unused_correction_takes_no_other_ones_place(database_url, new_book, ending):
    book = await new_book(database=database_url)
    client, stays = book.stack.client, paragraph(1) + ending
    book.chapters = {"a.txt": [stays, paragraph(2), paragraph(3), paragraph(1)]}
    await book.run()
    await book.correct("a.txt", 1, "Of the first.", here_only=True)
    await book.correct("a.txt", 4, "Of the last.", here_only=True)
    book.chapters["a.txt"].pop()
    await book.run()
    exported = [BatchCorrection.model_validate_json(line) for line in await exported_lines(client, "book")]

    assert (await send_corrections(client, "book", exported)).present == 2
    await client.delete_batch("book")
    await book.run()
    assert (await send_corrections(client, "book", exported)).added == 2
    await book.run()

    assert book.paragraphs("a.txt")[0] == "Of the first."
    assert [each.text async for each in client.corrections("book") if each.unused] == ["Of the last."]
