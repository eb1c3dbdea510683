import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corral.api.errors import CorralError
from corral.common import jsontext
from corral.common.jsontext import MAX_DEPTH, parse_object

TRICKY = st.text('[]{},"\\é ', max_size=80)


@given(st.lists(st.tuples(st.booleans(), TRICKY), min_size=MAX_DEPTH - 2, max_size=MAX_DEPTH + 1))
def test_nesting_is_counted_exactly_whatever_the_strings_hold(levels):
    value = "innermost"
    for is_list, text in levels:
        value = [text, value] if is_list else {text: value}
    text = json.dumps({"top": value})

    if len(levels) < MAX_DEPTH:
        assert parse_object(text, "It") == {"top": value}
    else:
        with pytest.raises(CorralError, match="nested more than"):
            parse_object(text, "It")


@given(st.lists(TRICKY, min_size=9, max_size=12), st.integers(1, 9))
def test_values_are_counted_exactly_whatever_the_strings_hold_and_wherever_a_slice_ends(texts, slice_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jsontext, "MAX_VALUES", 11)
        patch.setattr(jsontext, "_SLICE_BYTES", slice_bytes)
        if 1 + len(texts) <= 11:
            assert parse_object(json.dumps({"top": texts}), "It") == {"top": texts}
        else:
            with pytest.raises(CorralError, match="over 11 values"):
                parse_object(json.dumps({"top": texts}), "It")


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (r"a\ud83d", "a\ufffd"),
        (r"\uDE42b", "\ufffdb"),
        (r"\ud83d\u0041", "\ufffdA"),
        (r"\ud83d\ud83d\ude42\ude42", "\ufffd🙂\ufffd"),
        (r"\\ud83d\ude42", "\\ud83d\ufffd"),
    ],
)
def test_half_of_a_surrogate_pair_is_a_replacement_character(written, read):
    assert parse_object(f'{{"text": "{written}"}}', "It") == {"text": read}
