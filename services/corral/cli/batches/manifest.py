"""What a batch has written into its output folder, as hidden files there record it."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import orjson
from pydantic import BaseModel, ValidationError

from corral.cli.batches.source import WrittenText
from corral.common.atomic_write import AtomicWrite
from corral.common.errors import invalid


class Written(BaseModel):
    made_of: str
    sha256: str
    is_whole: bool


class _Files(BaseModel):
    format: int = 1
    files: dict[str, Written] = {}


class Manifest:
    """`.corral-NAME.json` has each file's hash, and the folder `.corral-NAME` each file's paragraphs."""

    def __init__(self, folder: Path, batch: str) -> None:
        self.folder, self._path, self._own = (
            folder,
            folder / f".corral-{batch}.json",
            folder / f".corral-{batch}",
        )
        try:
            self._saved = _Files.model_validate_json(self._path.read_bytes()).files
        except (OSError, ValidationError):  # then every file that differs counts as a person's
            self._saved = {}
        self.files = dict(self._saved)
        """By path below the output folder."""

    def save(self) -> None:
        if self.files != self._saved:
            with AtomicWrite(self._path) as draft:
                draft.file.write(_Files(files=self.files).model_dump_json(indent=1).encode())
                draft.publish()
            self._saved = dict(self.files)

    def is_inside(self, path: Path) -> bool:
        return path.parent.resolve().is_relative_to(self.folder.resolve())

    def checked(self, path: Path) -> Path:
        if not self.is_inside(path):
            raise invalid(f"{path.parent} is a link that leads out of `output`; remove it.")
        return path

    def paragraphs_path(self, name: str) -> Path:
        return self._own / f"{hashlib.sha256(name.encode()).hexdigest()[:32]}.jsonl"

    def backup_path(self, name: str) -> Path:
        """Where a file that a person edited is put before it is written again."""
        return self.checked(self._own / "edited" / name)

    def paragraphs_of(self, name: str) -> list[WrittenText] | None:
        try:
            with self.paragraphs_path(name).open("rb") as file:
                return [WrittenText(*orjson.loads(line)) for line in file]
        except (OSError, ValueError, TypeError):
            return None

    @contextmanager
    def new_paragraphs(self, name: str) -> Iterator[tuple[Callable[[WrittenText], None], AtomicWrite]]:
        """They take the place of the old ones when the draft is published."""
        with AtomicWrite(self.checked(self.paragraphs_path(name))) as draft:

            def note(shown: WrittenText) -> None:
                draft.file.write(orjson.dumps(tuple(shown)) + b"\n")

            yield note, draft

    def set_paragraphs(self, name: str, paragraphs: Iterable[WrittenText]) -> None:
        with self.new_paragraphs(name) as (note, draft):
            for each in paragraphs:
                note(each)
            draft.publish()

    def forget(self, name: str) -> None:
        del self.files[name]
        self.paragraphs_path(name).unlink(missing_ok=True)
