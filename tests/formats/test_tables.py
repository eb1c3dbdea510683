import io

import pytest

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

    assert (table.header.cells, [row.cells for row in table.rows()]) == (header, rows)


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
