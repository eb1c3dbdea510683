"""What a call is made for: its request, key, end user, agent and batch."""

import os
import re
import time
from itertools import count
from typing import NamedTuple

LONGEST_LABEL = 200

_REQUEST_ID = re.compile(rf"[!-~]{{1,{LONGEST_LABEL}}}")
_PROCESS = os.urandom(3).hex()
_requests = count()


class Attribution(NamedTuple):
    """Labels for records and usage; they grant nothing.

    They travel as a list, so add new fields at the end.
    """

    request_id: str = ""
    route: str = ""
    key_id: str = ""
    user: str = ""
    agent: str = ""
    batch: str = ""


def request_id_for(given: str) -> str:
    """The caller's own id if it is fit for a header, else a new one.

    New ids sort by age, to keep inserts fast.
    """
    if given and _REQUEST_ID.fullmatch(given):
        return given
    return f"req_{time.time_ns() // 1000:014x}{_PROCESS}{next(_requests) & 0xFFFF:04x}"


def label(text: str, longest: int = LONGEST_LABEL) -> str:
    """A caller's text, fit for any database and any terminal."""
    if (text := text[:longest]).isprintable():
        return text
    return "".join(char if char.isprintable() else "\N{REPLACEMENT CHARACTER}" for char in text)
