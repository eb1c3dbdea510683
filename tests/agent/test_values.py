"""The values in a text, in any language."""

import pytest

from corral.agent.turn.result_text import as_lines
from corral.agent.turn.values import codes_in, numbers_in


@pytest.mark.parametrize(
    ("text", "has", "lacks"),
    [
        ("Transfer 1,250 dollars", 1250, 250),
        ("Überweise 1.250,50 Euro", 1250.5, 250),
        ("1 250 000 €", 1250000, 1250),
        ("two hundred", 200, 2),
        ("two thousand five hundred and twelve", 2512, 500),
        ("one and two", 2, 3),
        ("3 million", 3000000, 1000000),
        ("20ft by 12.5kg", 12.5, 12),
    ],
)
def test_a_number_is_read_whole(text, has, lacks):
    assert (has in numbers_in(text), lacks in numbers_in(text)) == (True, False)


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("取消订单A-1042", ["A-1042"]),
        ("Order A-1042: is it cancelled?", ["A-1042"]),
        ("Send 1,250 to B-7.", ["1,250", "B-7"]),
        ("Read notes/a.md for ana@example.org", ["notes/a.md", "ana@example.org"]),
    ],
)
def test_codes(text, codes):
    assert codes_in(text) == codes


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('{"high_tide": "2026-12-26T15:20:23+09:00"}', "high tide: 3:20 PM on December 26, 2026 (UTC+09:00)"),
        ("[{'name': 'Lamp', 'note': None}, {'name': 'Stool'}]", "- name: Lamp\n- name: Stool"),
        ('{"id": 1}\n{"id": 2}', "id: 1\nid: 2"),
        ("[FILE] a.txt", "[FILE] a.txt"),
    ],
)
def test_a_result_is_spelt_out(text, lines):
    assert as_lines(text).strip() == lines
