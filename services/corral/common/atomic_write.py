"""Writes a file so that a reader, or a crash, sees all of it or none."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, Self

from corral.common.errors import unavailable


def sha256_of(path: Path) -> str:
    """Empty if there is no such file."""
    if not path.exists():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class AtomicWrite:
    """A temporary file that `publish` moves onto the target.

    If the block ends without that, it is deleted.
    """

    def __init__(self, target: Path, *, private: bool = False) -> None:
        """A `private` file gets mode 600. Any other keeps the mode of the file that it replaces."""
        target.parent.mkdir(parents=True, exist_ok=True)
        self._target, self._path = target, target.with_name(f".corral-{secrets.token_hex(8)}.tmp")
        self._private = private
        opener = partial(os.open, mode=0o600 if private else 0o666)
        self.file: BinaryIO = open(self._path, "xb", opener=opener)  # noqa: SIM115 - closed with the block

    def sha256(self) -> str:
        self.file.flush()
        return sha256_of(self._path)

    def publish(self) -> None:
        self.file.flush()
        os.fsync(self.file.fileno())
        if self._target.exists() and not self._private:
            shutil.copymode(self._target, self._path)
        self._path.replace(self._target)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._path.unlink(missing_ok=True)
        self.file.close()


@contextmanager
def as_one_line_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = error.filename2 or error.filename or "a file"
        raise unavailable(f"Cannot write {where}: {error.strerror}; check the path and its disk.") from error
