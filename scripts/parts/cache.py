"""The folder that holds downloaded programs and models, shared between processes."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class PartError(Exception):
    """A program or model could not be fetched or started. The message is meant for the user."""


def cache_folder(*names: str) -> Path:
    root = os.environ.get("CORRAL_CACHE") or Path(__file__).parents[2] / ".cache"
    folder = Path(root, *names).expanduser().resolve()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def say(message: str) -> None:
    """To stderr, because stdout carries a program's path or a model's answer."""
    print(message, file=sys.stderr, flush=True)


@contextmanager
def locked(name: str) -> Iterator[None]:
    with (cache_folder("locks") / name).open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another process that is fetching {name}.")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield
