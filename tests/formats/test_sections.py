from datetime import datetime

import pytest

from corral.api.knowledge import DOCUMENT_ENDINGS
from corral.client import CorralError
from corral.formats import sections
from corral.formats.sections import text_of
from tests.fakes.office import docx_of, epub_of, xlsx_of

TABLE = "<table><tr><th>Who</th><th>Days</th></tr><tr><td>Ann</td><td>28</td></tr></table>"
CASES = {
    "a.docx": (
        docx_of("# Leave", "Everyone has some.", [["Who", "Days"], ["Ann", "28"]]),
        "# Leave\n\nEveryone has some.\n\n| Who | Days |\n| Ann | 28 |",
    ),
    "a.html": (
        f'<h1>Leave</h1><p>See <a href="/rules">the\n <b>rules</b></a>.</p>{TABLE}'.encode(),
        "# Leave\n\nSee [the rules](/rules).\n\n| Who | Days |\n| --- | --- |\n| Ann | 28 |",
    ),
    "a.epub": (epub_of('<h1>Eins</h1><p><a id="x"/>Grüße.</p>'), "# Eins\n\nGrüße."),
    "a.xlsx": (
        xlsx_of(Leave=[["This year"], [], ["Who", "From"], ["Ann", datetime(2026, 5, 1), 0.1 + 0.2]]),
        "# Leave\n\nThis year\n\nWho: Ann; From: 2026-05-01; 0.3",
    ),
    "a.csv": (
        b'\xef\xbb\xbfsep=;\r\nLeave;\r\nWho;"Days\r\nleft"\r\nAnn;28,5\r\n;\r\nBo;\r\n',
        "Leave\n\nWho: Ann; Days left: 28,5\n\nWho: Bo",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_each_format_gives_its_headings_tables_and_links(name):
    content, text = CASES[name]

    assert text_of(name, content) == text


@pytest.mark.parametrize("name", ["a.docx", "a.xlsx", "a.epub"])
def test_a_damaged_file_or_one_of_another_kind_is_refused(name):
    other = CASES["a.xlsx" if name == "a.docx" else "a.docx"][0]
    for content in (b"text", CASES[name][0][:-40], other):
        with pytest.raises(CorralError, match=f"{name} is not a readable"):
            text_of(name, content)


def test_a_small_file_that_unpacks_to_a_huge_one_is_refused():
    with pytest.raises(CorralError, match="unpacks to more than 32 MiB"):
        text_of("a.epub", epub_of("x" * (33 << 20)))


def test_the_api_names_the_endings_that_can_be_read():
    assert tuple(sections._READERS) == DOCUMENT_ENDINGS


def test_a_damaged_pdf_is_not_quoted_in_the_log(caplog):
    with pytest.raises(CorralError, match="cannot be read as a PDF"):
        text_of("a.pdf", b"secret")

    assert caplog.records == []
