"""The size of a page of a list."""

_USUAL, _LARGEST = 50, 500


def page_size(asked: int) -> int:
    return min(asked, _LARGEST) if asked > 0 else _USUAL
