import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corral.api.errors import CorralError
from corral.common.jsontext import MAX_DEPTH, parse_object

TRICKY = st.text('[]{}"\\é ', max_size=80)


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
