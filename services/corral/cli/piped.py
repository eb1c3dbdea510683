"""Reads what is piped in."""

import select
import sys

from corral.common.errors import invalid, too_large

_MOST_PIPED_BYTES = 32 << 20
_PIPE_SECONDS = 1


def read_piped(*, must_come: bool) -> str:
    """The text on standard input.

    Unless it `must_come`, the wait is short: a parent process may leave a pipe open and never write to it.
    """
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    if not must_come and not select.select([sys.stdin], [], [], _PIPE_SECONDS)[0]:
        return ""
    if len(data := sys.stdin.buffer.read(_MOST_PIPED_BYTES + 1)) > _MOST_PIPED_BYTES:
        raise too_large(f"The piped input is over {_MOST_PIPED_BYTES >> 20} MiB; send less.")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").rstrip("\n")
    except UnicodeDecodeError:
        raise invalid("The piped input is not UTF-8 text; convert it first.") from None
