"""Sources as people save them, and the output."""

import csv
import json

import pytest
from openpyxl.chart import BarChart

from corral.cli.batches.glossary import with_target
from corral.cli.batches.loading import load_batch
from corral.client import CorralError
from corral.formats.text import InputFile
from tests.fakes.office import rows_of, with_entry, with_sheet, xlsx_of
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
        ({}, {"glossary.csv": "source,target\n,wolf\n"}, "line 2: a term needs both"),
        ({}, {"glossary.csv": "source,target\nWolf,grey, old\n"}, "line 2: .*3 cells"),
        ({}, {"glossary.csv": 'source,target\n"Wolf,a\nB,b\n'}, "line 2: .*quotes"),
        (
            {},
            {"chapters/ch2.txt": "a\nb\nGrüße".encode("cp1252")},
            "ch2.txt, line 3: this is not UTF-8.*`encoding`",
        ),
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


def test_an_empty_source_is_named(files):
    assert files(**{"chapters/ch2.txt": ""}).warnings == [
        "These sources have no text and no records: ch2.txt."
    ]


async def test_braces_in_a_chapter_stay_text(book):
    book.chapters = {"a.txt": ["{{ brief.author }} {{ nothing }}"]}
    await book.run()

    assert text_in(book.ollama.requests[0].body) == "{{ brief.author }} {{ nothing }}"


async def test_records_keep_their_order_and_a_models_cell_is_no_formula(book):
    book.settings |= OF_RECORDS
    book.save().with_name("r.csv").write_text("id;Review\n=1;a\n2;b\n3;c\n4;\n5;a\n")
    book.ollama.reply = lambda body: {"a": "=SUM(A1)", "b": "-5", "c": ""}[text_in(body)]

    await book.costs(4)

    assert list(csv.reader(book.written["r.csv"].splitlines(), delimiter=";")) == [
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


def test_a_glossary_gives_its_details_and_names_what_it_leaves_out(files):
    rows = [
        ["source", "target", "Gender", "description", "except", "page"],
        ["林", "Lin", "m", "a cook", "森林", 3],
    ]
    batch = files({"glossary": "g.xlsx"}, **{"g.xlsx": xlsx_of(Terms=[*rows, ["雪"]])})

    (term,) = batch.definition.glossary
    assert (term.details, term.exceptions) == ("gender: m; a cook", ("森林",))
    assert ["no target yet are left out: 雪" in batch.warnings[0], "not used: page" in batch.warnings[1]] == [
        True
    ] * 2


@pytest.mark.parametrize("encoding", ["shift_jis", "utf-16"])
def test_files_in_a_named_encoding_give_the_same(files, encoding):
    texts = {
        "chapters/ch1.txt": "雪が降る。",
        "chapters/ch2.txt": "朝。",
        "glossary.csv": "source,target\n雪,snow\n",
    }
    expected = files(**texts).definition

    saved = {name: text.encode(encoding) for name, text in texts.items()}
    assert files({"encoding": encoding}, **saved).definition == expected


def with_chart(rows):
    return with_sheet(xlsx_of(Data=rows), lambda sheet: sheet.add_chart(BarChart(), "E1"))


def test_a_workbook_with_a_chart_or_further_records_is_warned_of(files):
    rows, settings = [["review"], ["fine"]], OF_RECORDS | {"source": "r.xlsx"}

    assert files(settings, **{"r.xlsx": xlsx_of(Data=rows)}).warnings == []
    assert (
        "not June." in files(settings, **{"r.xlsx": xlsx_of(May=rows, Notes=[["x"]], June=rows)}).warnings[0]
    )
    assert "has charts" in files(settings, **{"r.xlsx": with_chart(rows)}).warnings[0]


def test_a_glossary_is_not_changed_if_that_would_lose_a_chart_or_a_term():
    rows = [["source", "target"], ["Wolf", "wolf"], ["Fluss", 7]]
    computed = with_entry(
        plain := xlsx_of(Data=rows),
        "xl/worksheets/sheet1.xml",
        lambda xml: xml.replace("<v>7", "<f>3+4</f><v>7"),
    )

    assert rows_of(with_target(InputFile("g.xlsx", plain), "Wolf", "hound"), "Data")[1] == ["Wolf", "hound"]
    for content in (with_chart(rows), computed):
        with pytest.raises(CorralError, match="would lose"):
            with_target(InputFile("g.xlsx", content), "Wolf", "hound")


def test_a_row_that_may_be_part_of_the_header_is_asked_about(files):
    table = {"r.csv": "review,stars\nfree text,out of five\ngood,4\npoor,2\n"}

    with pytest.raises(CorralError, match=r"r.csv: line 2 could be .* `header_rows: 1` or `2`"):
        files(OF_RECORDS, **table)

    for rows, reviews in ((1, "free text\ngood\npoor\n"), (2, "good\npoor\n")):
        expected = files({"header_rows": None}, **{"r.csv": f"review\n{reviews}"}).definition
        assert files({"header_rows": rows}, **table).definition == expected


async def test_a_header_of_two_rows_comes_back_and_the_first_answer_can_be_edited(book):
    book.settings |= OF_RECORDS
    book.save().with_name("r.csv").write_text("id,review,Size,\n,,w,h\n1,a,3,4\n2,b,5,6\n3,c,7,8\n")
    book.ollama.reply = lambda body: "1"
    await book.costs(3)
    written = book.written["r.csv"]
    assert written.splitlines()[:3] == ["id,review,Size,,mood,corral_status", ",,w,h", "1,a,3,4,1,ok"]

    (book.folder / "out/r.csv").write_text(written.replace("4,1,ok", "4,one,"))
    await book.costs(0)

    assert book.written["r.csv"] == written.replace("4,1,ok", "4,one,corrected")
