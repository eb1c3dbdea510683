import io

import pytest

from corral.formats.sections import text_of
from corral.formats.tables import read_table
from corral.formats.text import MIB, InputFile
from tests.fakes.office import rows_of, with_sheet, xlsx_of


def table_of(content, name="a.csv", encoding="utf-8"):
    raw = content.encode(encoding) if isinstance(content, str) else content
    return read_table(InputFile(name, raw, encoding), ["comment"], MIB)


def with_column(table):
    table.write(output := io.BytesIO(), lambda row: {len(row.cells): f"={row.line}"})
    return output.getvalue()


@pytest.mark.parametrize(
    ("name", "text", "header", "rows"),
    [
        (
            "a.csv",
            'id,comment,"Amount\n(EUR)"\n1,a,2\n',
            ["id", "comment", "Amount\n(EUR)"],
            [["1", "a", "2"]],
        ),
        (
            "a.csv",
            'comment\nGood, really\n"A, b"\n"No" he said\n',
            ["comment"],
            [["Good, really"], ["A, b"], ['"No" he said']],
        ),
        (
            "a.csv",
            "id;comment;\n1;a;see this\n2;b;\n",
            ["id", "comment", ""],
            [["1", "a", "see this"], ["2", "b", ""]],
        ),
        (
            "a.tsv",
            'id\tcomment\n1\t"Great" he said\n2\t"Open\n3\t"a\tb"\n',
            ["id", "comment"],
            [["1", '"Great" he said'], ["2", '"Open'], ["3", "a\tb"]],
        ),
    ],
    ids=["line break in the header", "one column", "note under an empty header", "quotes between tabs"],
)
def test_a_table_is_read_as_its_writer_meant(name, text, header, rows):
    table = table_of(text, name)

    assert (table.header.names, [row.cells for row in table.rows()]) == (header, rows)


def test_a_table_comes_back_as_it_was_saved():
    saved = '\ufeffMay;\r\n\r\n"id"; comment\r\n1;"a\r\nb"\r\n;\r\n\r\n2\r\n3;c'

    assert with_column(table_of(saved)).decode() == (
        "\ufeffMay;\r\n\r\n\"id\"; comment;'=3\r\n1;\"a\r\nb\";'=4\r\n;\r\n\r\n2;;'=8\r\n3;c;'=9"
    )


def test_a_table_in_another_encoding_comes_back_as_marked_utf8():
    assert with_column(table_of("comment\n雪\n", encoding="shift_jis")) == "comment,'=1\n雪,'=2\n".encode(
        "utf-8-sig"
    )


def test_a_workbook_keeps_its_sheets_and_formulas_and_gains_none():
    data = [["May"], ["id", "comment"], [1, "a", "a note"], [], ["=A3+1", "b"]]
    table = table_of(xlsx_of(Cover=[["x", "y"]], Data=data), "a.xlsx")
    assert [row.cells for row in table.rows()] == [["1", "a", "a note"], ["", "b", ""]]

    written = with_column(table)

    assert rows_of(written, "Cover") == [["x", "y"]]
    assert rows_of(written, "Data")[2:] == [[1, "a", "a note", "=3"], [None] * 4, ["=A3+1", "b", None, "=5"]]
    assert [row.cells[3] for row in table_of(written, "a.xlsx").rows()] == ["=3", "=5"], "text, not formulas"


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("sep=|\nid|note\n1|a, b\n", [["1", "a, b"]]),
        ("sep=;\nname, first;days\nAnn, B;2\n", [["Ann, B", "2"]]),
    ],
)
def test_a_first_line_may_name_the_delimiter(text, rows):
    table = table_of(text)

    assert [row.cells for row in table.rows()] == rows
    assert with_column(table).decode().splitlines()[0] == text.splitlines()[0]


def test_a_row_that_is_merged_beyond_the_table_gets_its_answer():
    saved = with_sheet(xlsx_of(Data=[["comment"], ["Part one"]]), lambda sheet: sheet.merge_cells("A2:F2"))

    assert rows_of(with_column(table_of(saved, "a.xlsx")), "Data")[1][:2] == ["Part one", "=2"]


BODY = "1,good,4,5\n2,poor,2,3\n3,fair,3,1\n"
HEADERS = {
    "units": ("id,comment,weight,price\n,,kg,€/kg\n", ["id", "comment", "weight kg", "price €/kg"]),
    "dashes for units": ("id,comment,a,b\n-,,-,-\n", ["id", "comment", "a", "b"]),
    "in brackets": ("id,comment,a,b\n,(free text),[kg],[m]\n", ["id", "comment", "a [kg]", "b [m]"]),
    "merged cells": ("id,comment,Score,\n,,taste,price\n", ["id", "comment", "Score taste", "Score price"]),
    "years": ("id,comment,Score\n,,2025,2026\n", ["id", "comment", "Score 2025", "Score 2026"]),
    "wanted below": ("id,Answer,,\n,comment,a,b\n", ["id", "comment", "Answer a", "Answer b"]),
    "groups above": ("Details,,Values,\nid,comment,a,b\n", ["id", "comment", "a", "b"]),
    "three rows": ("id,comment,Size,\n,,w,h\n,,cm,cm\n", ["id", "comment", "Size w cm", "Size h cm"]),
}


@pytest.mark.parametrize("ending", [".csv", ".xlsx"])
@pytest.mark.parametrize("kind", HEADERS)
def test_further_rows_of_a_header_are_no_records(kind, ending):
    header, names = HEADERS[kind]
    saved = f"Survey\n\n{header}{BODY}"
    rows = [line.split(",") for line in saved.splitlines()]

    table = table_of(saved if ending == ".csv" else xlsx_of(Data=rows), f"a{ending}")

    assert (table.header.names, table.header.doubt) == (names, "")
    assert [row.cells for row in table.rows()] == rows[-3:]


@pytest.mark.parametrize("first", ["1,good,n/a,-", "1,,,", "1,(none),2,3", "1,good,kg,m"])
def test_a_first_record_with_gaps_is_a_record(first):
    table = table_of(f"id,comment,a,b\n{first}\n{BODY}")

    assert (len(list(table.rows())), table.header.doubt) == (4, "")


@pytest.mark.parametrize("second", ["number,free text,kg,m", ",Open answer,,"])
def test_a_row_that_could_be_either_is_named(second):
    assert table_of(f"id,comment,a,b\n{second}\n{BODY}").header.doubt.startswith("line 2 could be")


@pytest.mark.parametrize(
    ("header", "record"),
    [
        ("Details,,Values,\nid,comment,a,b\n", "id: 1; comment: good; a: 4; b: 5"),
        ("Exported,today\nid,comment,a,b\n", "id: 1; comment: good; a: 4; b: 5"),
        ("id,comment,a,b\n,,kg,m\n", "id: 1; comment: good; a kg: 4; b m: 5"),
        (",comment,a,b\n", "1; comment: good; a: 4; b: 5"),
    ],
)
@pytest.mark.parametrize("delimiter", [",", ";"])
def test_a_header_is_found_with_no_column_to_look_for(header, record, delimiter):
    saved = "Survey, May\n\n" + (header + BODY).replace(",", delimiter)

    assert text_of("a.csv", saved.encode()).split("\n\n")[-3] == record


def test_a_carriage_return_in_a_workbook_is_a_line_break():
    table = table_of(xlsx_of(Data=[["comment"], ["one_x000D_\ntwo"]]), "a.xlsx")

    assert [row.cells for row in table.rows()] == [["one\ntwo"]]


def test_notes_above_and_below_a_table_are_not_its_header():
    saved = f"Counted,,,by Ann\nin,,May,\nid,comment,a,b\n{BODY * 2}Not,,,\n,,,final\n"

    assert "id: 1; comment: good; a: 4; b: 5" in text_of("a.csv", saved.encode())


@pytest.mark.parametrize(
    "header",
    [
        "Details,,Values,\nid,comment,a,b\n",
        "id,comment,a,b\nnumber,free text,kg,m\n",
        "Survey\nid,comment,a,b\nnumber,free text,kg,m\n",
        "id,Answer,,\n,comment,a,b\n",
    ],
)
def test_a_header_that_is_said_to_have_two_rows_takes_no_record(header):
    table = read_table(InputFile("a.csv", (header + BODY).encode()), ["comment"], MIB, header_rows=2)

    assert [row.cells[1] for row in table.rows()] == ["good", "poor", "fair"]
