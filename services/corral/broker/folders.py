"""Reads files below a folder, never outside it. Hidden files, which hold keys and state, are never read."""

import os
from collections.abc import Iterator
from pathlib import Path

from corral.broker.tools import ToolError

MOST_FILE_BYTES = 2 << 20


def inside(folder: Path, written: str | Path) -> Path | None:
    """The real path, links followed, if that is in the folder and not hidden."""
    try:
        root = Path(os.path.realpath(folder))
        path = Path(os.path.realpath(root / written))
        return None if any(part.startswith(".") for part in path.relative_to(root).parts) else path
    except ValueError:  # outside it, or with a NUL
        return None


def files_below(start: Path, folder: Path) -> Iterator[Path]:
    """The visible files below `start`, sorted. Links to folders are not followed."""
    for parent, folders, names in os.walk(start):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(parent, name) for name in sorted(names)):
            if path.is_file() and inside(folder, path):
                yield path


def read_text(path: Path, shown: str) -> str:
    try:
        if not path.is_file():  # a pipe would never end
            raise ToolError(f"There is no file '{shown}'.")
        if path.stat().st_size > MOST_FILE_BYTES:
            raise ToolError(f"'{shown}' is larger than {MOST_FILE_BYTES >> 20} MiB.")
        content = path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise ToolError(f"Cannot read '{shown}': {error.strerror}.") from error
    if "\0" in content:
        raise ToolError(f"'{shown}' is not UTF-8 text.")
    return content
