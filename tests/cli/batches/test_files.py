"""Sources as people save them, and the output."""

import csv
import json
import zipfile

import pytest
from lxml import etree

from corral.api.rest.batches import Chunk
from corral.cli.batches import epub
from corral.cli.batches.loading import load_batch
from corral.client import CorralError
from tests.fixtures.book import Book, text_in

GLOSSARY = (
    "source,target,note,aliases,status\n"
    'Wolf,wolf,"grey, old",Isegrim|Graubart,approved\nFluss,river,,,draft\n'
)
RECORDS = 'id,review\n1,"Good, really"\n2,"Two\nlines"\n'
CLASSIFY = {"name": "mood", "model": "small", "prompt": "Mood:\n{{ review }}"}


def with_delimiter(text, delimiter):
    rows = csv.reader(text.splitlines(keepends=True))
    return "".join(
        delimiter.join(f'"{cell}"' if "\n" in cell else cell for cell in row) + "\n" for row in rows
    )


WAYS_TO_SAVE = {
    "semicolons": lambda text: with_delimiter(text, ";"),
    "tabs": lambda text: with_delimiter(text, "\t"),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "capitals": lambda text: text.split("\n")[0].upper() + text[text.index("\n") :],
    "blank rows": lambda text: "\n" + text.replace("\n", "\n,,\n\n", 1) + ",\n",
    "title": lambda text: "Winter, second draft\n\n" + text,
    "title and semicolons": lambda text: "Winter;;\n" + with_delimiter(text, ";"),
    "status as typed": lambda text: text.replace("approved", "Ａpproved."),
    "spaces": lambda text: text.replace(",", ", ", 1).rstrip(),
}


@pytest.fixture
def files(tmp_path):
    """Loads a batch with some of its files replaced."""
    book = Book(tmp_path, None, None)

    def load(settings=(), **contents):
        book.settings |= dict(settings)
        path = book.save()
        for name, content in contents.items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_batch(path)

    return load


OF_RECORDS = {"source": "r.csv", "stages": [CLASSIFY]}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_a_table_is_the_same_however_it_was_saved(files, way):
    clean = {"glossary.csv": GLOSSARY, "r.csv": RECORDS}
    expected = files(OF_RECORDS, **clean).definition

    assert files(**{name: WAYS_TO_SAVE[way](text) for name, text in clean.items()}).definition == expected
    assert [(term.source, term.note, term.aliases) for term in expected.glossary] == [
        ("Wolf", "grey, old", ("Isegrim", "Graubart"))
    ]


def test_a_chapter_is_the_same_however_it_was_saved(files):
    saved = ["Café.\n\nZwei.\n", "\ufeffCafe\u0301.\r\n\r\nZwei.\r\n", "Café.\r\rZwei.\r"]

    assert len({files(**{"chapters/ch1.txt": text}).definition.model_dump_json() for text in saved}) == 1


def test_a_name_is_the_same_however_its_accents_are_stored(files):
    assert files({"name": "Cafe\u0301"}).name == "Café"


def test_files_come_in_natural_order_without_hidden_ones(files):
    more = dict.fromkeys(
        ["chapters/ch10.md", "chapters/Ch3.TXT", "chapters/._ch1.txt", "chapters/a.png"], "x"
    )

    assert [file.name for file in files(**more).definition.files] == [
        "ch1.txt",
        "ch2.txt",
        "Ch3.TXT",
        "ch10.md",
    ]


@pytest.mark.parametrize(
    ("settings", "contents", "message"),
    [
        ({}, {"glossary.csv": "source,target\nWolf,a\n\nWolf,b\n"}, r"csv, line 4: .* at line 2"),
        ({}, {"glossary.csv": "Wolf,wolf\n"}, "no header names"),
        ({}, {"glossary.csv": "source,target\nWolf,\n"}, "line 2: a term needs both"),
        ({}, {"glossary.csv": "source,target\nWolf,grey, old\n"}, "line 2: .*3 cells"),
        ({}, {"glossary.csv": 'source,target\n"Wolf,a\nB,b\n'}, "line 2: .*quotes"),
        ({}, {"chapters/ch2.txt": "a\nb\nGrüße".encode("cp1252")}, "ch2.txt, line 3: this is not UTF-8"),
        ({}, {"chapters/ch2.txt": "ab".encode("utf-16-le")}, "ch2.txt, line 1: this is not UTF-8"),
        ({"stages": [CLASSIFY]}, {}, r"batch.yaml, line \d\d: .*{{ review }}"),
        (OF_RECORDS, {"r.csv": "id;text\n1;a\n"}, r"batch.yaml, line \d\d: .*fields are: id, text"),
        (OF_RECORDS, {"r.csv": "review,Mood\na,b\n"}, "second field 'mood'"),
        (OF_RECORDS | {"source": "r.jsonl"}, {"r.jsonl": '{"review": 1}\n{"a": 1}'}, "r.jsonl, line 2"),
        (
            OF_RECORDS | {"source": "r.jsonl"},
            {"r.jsonl": '{"review": 1}\n{'},
            "line 2: this is not valid JSON",
        ),
        ({"source": "b.epub"}, {"b.epub": "text"}, "not a readable EPUB"),
        ({"source": "nowhere"}, {}, "check `source`"),
        ({"output": "chapters"}, {}, "choose another `output`"),
        ({"source": "chapters/ch1.txt", "output": "chapters"}, {}, "would replace"),
        ({"name": "../up"}, {}, "name: use up to 100"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(files, settings, contents, message):
    with pytest.raises(CorralError, match=message):
        files(settings, **contents)


def test_a_status_that_may_be_a_slip_is_reported(files):
    assert "'aproved'" in files(**{"glossary.csv": "source,target,status\na,b,aproved\n"}).warnings[0]


async def test_braces_in_a_chapter_stay_text(book):
    book.chapters = {"a.txt": ["{{ brief.author }} {{ nothing }}"]}
    await book.run()

    assert text_in(book.ollama.requests[0].body) == "{{ brief.author }} {{ nothing }}"


async def test_records_keep_their_order_and_a_models_cell_is_no_formula(book):
    book.settings |= OF_RECORDS
    book.save().with_name("r.csv").write_text("id;Review\n=1;a\n2;b\n3;c\n4;\n5;a\n")
    book.ollama.reply = lambda body: {"a": "=SUM(A1)", "b": "-5", "c": ""}[text_in(body)]

    await book.costs(4)

    assert list(csv.reader(book.written["r.csv"].splitlines())) == [
        ["id", "Review", "mood", "corral_status"],
        ["=1", "a", "'=SUM(A1)", "ok"],
        ["2", "b", "-5", "ok"],
        ["3", "c", "", "flagged in mood, empty: the answer has no text"],
        ["4", "", "", "ok"],
        ["5", "a", "'=SUM(A1)", "ok"],
    ]


async def test_json_records_get_json_answers_and_unused_fields_cost_nothing(book):
    schema = {"type": "object", "required": ["good"]}
    book.settings |= {
        "source": "r.jsonl",
        "output": "out/done.jsonl",
        "stages": [CLASSIFY | {"schema": schema}],
    }
    book.ollama.reply = lambda body: '{"good": true}'
    for number, calls in ((1, 1), (10**30, 0)):
        book.save().with_name("r.jsonl").write_text(f'{{"id": {number}, "review": "Fine."}}\n')
        await book.costs(calls)

        added = {"mood": {"good": True}, "corral_status": "ok"}
        assert json.loads(book.written["done.jsonl"]) == {"id": number, "review": "Fine."} | added
    assert book.ollama.requests[0].body["format"] == schema


async def test_a_file_that_was_edited_by_hand_is_not_overwritten_silently(book):
    await book.run()
    (edited := book.folder / "out" / "ch1.txt").write_text("Mine.")
    await book.run()
    assert (book.output.edited, book.output.written) == ([], [])

    book.stage["options"] = {"seed": 1}
    await book.run()
    assert (book.output.edited, edited.read_text(), len(book.output.written)) == ([edited], "Mine.", 1)

    await book.run(overwrite=True)
    assert book.output.written == [edited]
    edited.unlink()
    await book.run()
    assert book.output.written == [edited]


async def test_part_of_a_run_does_not_replace_whole_output(book):
    await book.run()
    whole, book.stage["options"] = book.written, {"seed": 1}

    await book.run(max_calls=2)

    assert book.written == whole


async def test_no_link_leads_output_elsewhere(book, tmp_path):
    book.chapters = {}
    book.save()
    for folder in (book.folder / "nested/part", book.folder / "out", tmp_path / "elsewhere"):
        folder.mkdir(parents=True)
    (book.folder / "nested/part/a.txt").write_text("Text.")
    (book.folder / "out/part").symlink_to(tmp_path / "elsewhere")
    book.settings["source"] = "nested"

    with pytest.raises(CorralError, match="leads out of"):
        await book.run()
    assert list((tmp_path / "elsewhere").iterdir()) == []


def page(body):
    return f'<!DOCTYPE html><html xmlns="http://www.w3.org/1999/xhtml"><body>{body}</body></html>'


def write_epub(path, body):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as made:
        made.writestr("mimetype", "application/epub+zip", zipfile.ZIP_STORED)
        made.writestr("META-INF/container.xml", '<container><rootfile full-path="O/p.opf"/></container>')
        item = '<item id="{0}" href="{1}.xhtml" media-type="application/xhtml+xml" properties="{0}"/>'
        items = item.format("one", "ch%201") + item.format("nav", "toc")
        made.writestr("O/p.opf", f'<package>{items}<spine><itemref idref="one"/></spine></package>')
        made.writestr("O/ch 1.xhtml", page(body))
        made.writestr("O/toc.xhtml", page('<nav><ol><li><a href="ch%201.xhtml">I</a></li></ol></nav>'))
        made.writestr("O/a.png", b"\x89PNG")


async def test_an_epub_keeps_its_structure_and_images(book):
    body = (
        '<h1 id="top">eins</h1><p class="c">der <em>wolf</em>&nbsp;kam<br/>spät<a href="#n">1</a></p>'
        '<p><img src="a.png"/></p><div>lose <p>innen</p> danach</div><pre>code</pre>'
    )
    book.settings |= {"source": "b.epub", "chunk": {}}
    write_epub(book.save().with_name("b.epub"), body)
    book.ollama.reply = lambda body: text_in(body).upper().replace("EINS", "<b>&")

    await book.costs(2)

    with zipfile.ZipFile(book.folder / "out/b.epub") as made:
        assert (made.infolist()[0].compress_type, made.read("O/a.png")) == (zipfile.ZIP_STORED, b"\x89PNG")
        assert b'<a href="ch%201.xhtml">I</a>' in made.read("O/toc.xhtml")
        assert etree.tostring(etree.fromstring(made.read("O/ch 1.xhtml")), encoding="unicode") == page(
            '<h1 id="top">&lt;b&gt;&amp;</h1><p class="c">DER <em>WOLF</em> KAM<br/>SPÄT'
            '<a href="#n">1</a></p><p><img src="a.png"/></p><div><span>LOSE</span><p>INNEN</p>'
            "<span>DANACH</span></div><pre>code</pre>"
        ).removeprefix("<!DOCTYPE html>")


@pytest.mark.parametrize(
    ("answers", "blocks"),
    [
        (["A\n\nB", "C"], ["A", "B C"]),
        (["A", "C"], ["A", " C"]),
        (["A\n\nB\n\nX", "C\n\nY"], ["A", "B\nX C\nY"]),
    ],
)
def test_no_answer_is_lost_when_its_paragraphs_do_not_match(answers, blocks):
    rest = {"file": "", "number": 1, "state": "ok", "stage": "", "reason": "", "before": "", "outputs": {}}
    sources = [("a\n\nb", " "), ("c", "")]
    chunks = [
        Chunk(source=s, after=gap, output=a, **rest) for (s, gap), a in zip(sources, answers, strict=True)
    ]

    assert epub.by_block(chunks) == blocks


def test_an_epub_that_unpacks_to_too_much_is_refused(files, tmp_path, monkeypatch):
    write_epub(tmp_path / "b.epub", "x" * 3_000_000)
    monkeypatch.setattr(epub, "_MOST_UNPACKED_BYTES", 2 << 20)

    with pytest.raises(CorralError, match="unpacks to more than 2 MiB"):
        files({"source": "b.epub"})
