"""Editing the output is a way to correct."""

import asyncio
import io

import docx
import pytest

from corral.api.batches.settings import Settings
from corral.cli.batches.documents import DocumentFile
from corral.cli.batches.reports import correction_lines
from corral.cli.batches.source import WrittenText
from corral.cli.batches.text import TextFile
from corral.formats.text import InputFile
from tests.fakes.office import body_of, docx_of, entry_of, epub_of, with_entry
from tests.fixtures.book import TRANSLATE, in_capitals, paragraph, text_in
from tests.fixtures.stack import until

A, B, C, D = (paragraph(n) for n in range(4))


@pytest.mark.parametrize(
    ("edited", "corrections"),
    [
        ([A, f"  {B}  ", C], {}),
        ([A, D, C], {"b": D}),
        ([f"{A}!", f"{B}!", f"{C}!"], {"a": f"{A}!", "b": f"{B}!", "c": f"{C}!"}),
        ([A, B[:30].strip(), B[30:], f"{C}!"], {"b": f"{B[:30].strip()}\n\n{B[30:]}", "c": f"{C}!"}),
        ([f"{A} {B}", C], {"a\n\nb": f"{A} {B}"}),
        ([f"{A} {B}", C[:29], C[30:]], {"a\n\nb": f"{A} {B}", "c": f"{C[:29]}\n\n{C[30:]}"}),
        ([A, D, B, C], {"a": f"{A}\n\n{D}"}),
        ([D, A, B, C], {"a": f"{D}\n\n{A}"}),
        ([f"{A}!", C], "is gone"),
        (["Mine."], "is gone"),
        ([A, f"[corral: pending] {B}!", C], "still has its"),
    ],
    ids=[
        "spaces",
        "rewritten",
        "all",
        "split",
        "joined",
        "joined and split",
        "added",
        "added first",
        "deleted",
        "replaced",
        "marks",
    ],
)
def test_each_edit_goes_to_its_paragraph(tmp_path, edited, corrections):
    source = TextFile(tmp_path / "a.txt", "a.txt", Settings(stages=[TRANSLATE]))
    shown = [WrittenText("a.txt", 0, name, text, "\n\n") for name, text in zip("abc", (A, B, C), strict=True)]

    edits = source.edits_in(InputFile("a.txt", "\r\n\r\n".join(edited).encode("utf-8-sig")), shown)

    if isinstance(corrections, str):
        assert (edits.found, corrections in edits.problems[0]) == ([], True)
    else:
        assert ({each.now.source: each.now.text for each in edits.found}, edits.problems) == (corrections, [])


def edit(book, name, old, new, entry=""):
    path = book.folder / "out" / name

    def changed(text):
        assert old in text
        return text.replace(old, new)

    raw = path.read_bytes()
    path.write_bytes(with_entry(raw, entry, changed) if entry else changed(raw.decode()).encode())
    return path


@pytest.mark.parametrize("gap", ["\n\n", "\n"], ids=["blank lines", "a paragraph on each line"])
async def test_an_edit_stays_when_its_neighbours_are_translated_again(book, gap):
    book.ollama.reply, book.settings["chunk"], book.chapters = (
        in_capitals,
        {},
        {"a.txt": [gap.join([A, B, C])]},
    )
    await book.run()
    path = edit(book, "a.txt", B.upper(), "Mine.")

    await book.costs(0)
    assert book.result.edits.counts == {path: 1}
    book.chapters = {"b.txt": [gap.join([D, A, B, C])]}
    edit(book, "a.txt", C.upper(), "Mine too.")
    await book.costs(1)

    assert book.written["b.txt"] == gap.join([D.upper(), A.upper(), "Mine.", "Mine too.\n"])


async def test_what_cannot_be_taken_in_is_named_and_the_file_stays(book):
    await book.run()
    first, second, _ = book.paragraphs("ch1.txt")
    await book.correct("ch1.txt", 1, "From another window.")
    edit(book, "ch1.txt", second, "Second.")
    path = edit(book, "ch1.txt", first, "First.")

    await book.run()

    (problem,) = book.result.edits.problems[path]
    assert "corrected elsewhere meanwhile, to 'From another window.'" in problem
    assert book.paragraphs("ch1.txt")[:2] == ["First.", "Second."]
    await book.run(overwrite=True)
    assert book.paragraphs("ch1.txt")[:2] == ["From another window.", "Second."]
    path.unlink()
    await book.run()
    assert book.result.written == [path]


async def test_output_is_deleted_or_replaced_only_when_asked(book):
    (out := book.folder / "out").mkdir(parents=True)
    (out / "ch2.txt").write_text("Not corral's.")
    await book.run()
    assert (book.result.left_alone, book.written["ch2.txt"]) == ([out / "ch2.txt"], "Not corral's.")
    del book.chapters["ch1.txt"]

    await book.run()
    assert (book.result.without_source, "ch1.txt" in book.written) == ([out / "ch1.txt"], True)
    await book.run(prune=True)
    assert list(book.written) == ["ch2.txt"]


@pytest.mark.parametrize("bilingual", [False, True])
async def test_a_folder_of_mixed_kinds_is_written_and_its_edits_are_taken_in(book, bilingual):
    sources = {
        "a.txt": b"eins\n\nzwei\n",
        "b.docx": docx_of("# drei", "vier"),
        "c.epub": epub_of('<h1>kopf</h1><p>von <a href="x">hier</a> nach <a href="y">dort</a>.</p>'),
        "d.srt": b"1\n00:00:01,000 --> 00:00:02,000\nsechs\n",
        "e.csv": b"id;text\r\n1;sieben\r\n",
        "f.csv": b"other,columns\n",
        "g.png": b"",
    }
    book.settings |= {"source": "mixed", "bilingual": bilingual, "chunk": {}}
    book.ollama.reply = lambda body: (
        "Here is the translation:\n\n" * ("sieben" not in text_in(body)) + in_capitals(body)
    )
    (book.folder / "mixed").mkdir(parents=True)
    for name, content in sources.items():
        (book.folder / "mixed" / name).write_bytes(content)
    assert "f.csv, g.png" in (await book.load()).warnings[0]
    assert (await book.costs(5)).flagged == 0

    edit(book, "a.txt", "ZWEI", "two")
    edit(book, "b.docx", "VIER", "four", "word/document.xml")
    edit(book, "c.epub", "DORT</a>", "there</a> <em>too</em>", "O/ch 1.xhtml")
    edit(book, "d.srt", "SECHS", "six")
    edit(book, "e.csv", "SIEBEN", "seven")
    await book.costs(0)
    assert (sum(book.result.edits.counts.values()), book.result.edits.problems) == (5, {})
    await book.run(overwrite=True)

    def above(source, gap):
        return (source + gap) * bilingual

    def above_in_page(source):
        return above(f'<span class="corral-source" xml:lang="de">{source}</span>', "<br/>")

    gap, out = "\n\n", book.folder / "out"
    assert book.written["a.txt"] == f"{above('eins', gap)}EINS\n\n{above('zwei', gap)}two\n"
    word = entry_of((out / "b.docx").read_bytes(), "word/document.xml")
    assert f"{above('<w:t>vier</w:t>', '<w:br/>')}<w:t>four</w:t>" in word
    assert body_of((out / "c.epub").read_bytes()) == (
        f"<h1>{above_in_page('kopf')}KOPF</h1><p>{above_in_page('von hier nach dort.')}"
        'VON <a href="x">HIER</a> NACH <a href="y">there</a> <em>too</em>.</p>'
    )
    assert book.written["d.srt"].split()[4:] == ["sechs"] * bilingual + ["six"]
    assert (out / "e.csv").read_bytes() == b"id;text;translate;corral_status\r\n1;sieben;seven;corrected\r\n"

    path = edit(book, "c.epub", '<a href="x">HIER</a>', "here", "O/ch 1.xhtml")
    await book.run()
    assert "has gained or lost a link" in book.result.edits.problems[path][0]


async def test_a_schemas_fields_are_columns_that_can_be_edited(book):
    schema = {"type": "object", "properties": {"mood": {"type": "string"}, "stars": {"type": "integer"}}}
    stage = {
        "name": "a",
        "model": "small",
        "prompt": "Rate:\n{{ review }}",
        "schema": schema,
        "columns": True,
    }
    book.settings |= {"source": "r.csv", "stages": [stage]}
    book.save().with_name("r.csv").write_text("id,review\n1,fine\n2,poor\n")
    book.ollama.reply = lambda body: '{"mood": "=good", "stars": 4}'
    await book.costs(2)
    assert book.written["r.csv"].splitlines()[:2] == [
        "id,review,a.mood,a.stars,corral_status",
        "1,fine,'=good,4,ok",
    ]

    path = edit(book, "r.csv", "poor,'=good,4", "poor,'=good,many")
    await book.run()
    assert "breaks the schema" in book.result.edits.problems[path][0]
    edit(book, "r.csv", "many", "1")
    await book.costs(0)

    assert [each.text async for each in book.stack.client.corrections("book")] == [
        '{"mood": "=good", "stars": 1}'
    ]
    edit(book, "r.csv", "1,fine", "7,fine")
    await book.run()
    assert "line 2 was changed outside the answers" in book.result.edits.problems[path][0]


async def test_an_edit_of_a_table_is_not_lost_when_the_prompt_changes_its_fields(book):
    book.settings |= {"source": "r.csv"}
    book.ollama.reply, book.stage["prompt"] = lambda body: "Good.", "Rate:\n{{ review }}"
    book.save().with_name("r.csv").write_text("title,review\nOne,fine\nTwo,\n")
    await book.run()
    path = edit(book, "r.csv", "Two,,", "Two,,Unknown.")
    await book.run()
    assert "line 3 has an answer to empty fields" in book.result.edits.problems[path][0]
    edit(book, "r.csv", "Good.", "Mine.")
    book.stage["prompt"] += " {{ title }}"

    await book.run()

    assert "other fields" in book.result.edits.problems[path][0]
    assert "Mine." in book.written["r.csv"]


async def test_a_change_that_is_not_text_is_named_with_its_copy(book):
    await book.run()
    path = edit(book, "ch1.txt", "\n\n", "\n\n\n")
    edited = path.read_bytes()

    await book.run()

    assert book.result.edits.without_text[path].read_bytes() == edited != path.read_bytes()


def test_text_in_a_new_part_of_a_document_is_not_dropped(tmp_path):
    source = DocumentFile(tmp_path / "a.docx", "a.docx", Settings(stages=[TRANSLATE]))
    document = docx.Document(io.BytesIO(docx_of("One.")))
    document.sections[0].footer.add_paragraph("My note.")
    document.save(edited := io.BytesIO())

    edits = source.edits_in(
        InputFile("a.docx", edited.getvalue()), [WrittenText("a.docx", 0, "Eins.", "One.", read_back="One.")]
    )

    assert edits.problems == ["“My note.” is in a part that its source lacks; add it to the source"]


async def test_a_finished_file_is_written_and_can_be_edited_while_the_run_goes_on(new_book):
    book, go_on = await new_book(), asyncio.Event()
    book.chapters = {"a.txt": [A], "b.txt": [B]}
    book.ollama.reply = in_capitals

    async def hold_the_second(request):
        if len(book.ollama.requests) > 1:
            await go_on.wait()

    book.ollama.hook = hold_the_second
    running = asyncio.create_task(book.run())
    (name,) = await until(lambda: book.written)
    path = edit(book, name, ".", "!")
    go_on.set()
    await running

    assert (len(book.result.written), book.result.left_alone) == (2, [])
    await book.costs(0)
    assert (book.result.edits.counts, book.written[name][-2]) == ({path: 1}, "!")


async def test_a_flagged_paragraph_that_has_only_lost_its_marks_yields_to_a_correction(book):
    book.settings |= {"language": "en", "chunk": {}}
    book.chapters, book.ollama.reply = {"a.txt": [A, B]}, lambda body: ""
    await book.run()
    first, _ = book.paragraphs("a.txt")
    (path := book.folder / "out/a.txt").write_text(first)
    await book.run()
    assert f"the paragraph “{B[:40]}" in book.result.edits.problems[path][0]
    path.write_text(f"First.\n\n{B}")

    told = next(correction_lines(await book.correct("a.txt", 1, "Second.", paragraph=2), 2))
    await book.run()

    assert told.startswith("Paragraph 2 of a.txt:1 is corrected, and the rest of its chunk is still")
    assert (book.result.edits.problems, book.paragraphs("a.txt")) == ({}, ["First.", "Second."])
