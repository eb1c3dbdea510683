"""Writes a run's output: atomically, inside `output`, and over nothing that a person has changed."""

import hashlib
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from corral.api.rest.batches import Batch, Chunk, FileSummary
from corral.cli.batches.loading import LoadedBatch, Scan
from corral.client import Client
from corral.common.drafts import Draft, as_one_line_errors, sha256_of
from corral.common.errors import conflict, invalid


class Written(BaseModel):
    made_of: str
    sha256: str
    is_whole: bool


class Manifest(BaseModel):
    """What the batch has written, by path below the output folder."""

    format: int = 1
    files: dict[str, Written] = {}


def what_to_do(
    old: Written | None, new: Written, present: str, *, overwrite: bool
) -> Literal["write", "nothing", "wait", "spare"]:
    """`present` is the hash of the file that is there now, if one is."""
    if present and old and old.is_whole and not new.is_whole:
        return "wait"  # the last whole output is worth more than part of the next
    if present == new.sha256:
        return "nothing"
    if overwrite or not present or (old and present == old.sha256):
        return "write"
    return "nothing" if old and new.sha256 == old.sha256 else "spare"


class Output:
    def __init__(self, client: Client, batch: LoadedBatch, run: Batch, *, overwrite: bool) -> None:
        self._client, self._batch, self._run, self._overwrite = client, batch, run, overwrite
        self._folder = batch.file.output_folder
        self._manifest_path = self._folder / f".corral-{batch.name}.json"
        self.written: list[Path] = []
        self.edited: list[Path] = []
        """Files that were left as they are, since a person has changed or made them."""
        try:
            self._manifest = Manifest.model_validate_json(self._manifest_path.read_bytes())
        except (OSError, ValidationError):  # then every file that differs counts as a person's
            self._manifest = Manifest()

    async def write(self) -> None:
        summaries = {file.name: file for file in self._run.files}
        before = dict(self._manifest.files)
        with as_one_line_errors():
            try:
                for scan in self._batch.scans:
                    await self._update(scan, summaries)
                self._remove_those_without_a_source()
            finally:
                if self._manifest.files != before:
                    with Draft(self._manifest_path) as draft:
                        draft.file.write(self._manifest.model_dump_json(indent=1).encode())
                        draft.publish()

    async def _update(self, scan: Scan, summaries: Mapping[str, FileSummary]) -> None:
        covered = [summaries[file.name] for file in scan.files if file.name in summaries]
        if not covered or (
            any(each.pending for each in covered) and not any(each.ok or each.flagged for each in covered)
        ):
            return
        target = self._batch.file.target_of(scan.source)
        name = target.relative_to(self._folder).as_posix()
        old = self._manifest.files.get(name)
        made_of = hashlib.sha256(repr([scan.stamp, [each.digest for each in covered]]).encode()).hexdigest()
        if old and old.made_of == made_of and target.exists() and not self._overwrite:
            return
        if not self._is_inside(target):
            raise invalid(f"{target.parent} is a link that leads out of `output`; remove it.")
        with Draft(target) as draft:
            states = await self._render(scan, draft)
            new = Written(made_of=made_of, sha256=draft.sha256(), is_whole=not states["pending"])
            action = what_to_do(old, new, sha256_of(target), overwrite=self._overwrite)
            if action == "write":
                draft.publish()
                self.written.append(target)
        if action == "spare":
            self.edited.append(target)
        elif action != "wait":
            self._manifest.files[name] = new

    async def _render(self, scan: Scan, draft: Draft) -> Counter[str]:
        states: Counter[str] = Counter()

        async def chunks_of(label: str) -> AsyncIterator[Chunk]:
            async for chunk in self._client.chunks(self._batch.name, file=label, run_id=self._run.run_id):
                states[chunk.state] += 1
                yield chunk

        if scan.source.needs_its_file and not scan.is_current:
            raise conflict(f"{scan.source.path} changed during the run; run the batch again.")
        await scan.source.write(draft.file, chunks_of)
        return states

    def _is_inside(self, target: Path) -> bool:
        return target.parent.resolve().is_relative_to(self._folder.resolve())

    def _remove_those_without_a_source(self) -> None:
        targets = {self._batch.file.target_of(scan.source) for scan in self._batch.scans}
        if self._run.pending or len(self._run.files) < len(self._batch.definition.files):
            return  # a renamed chapter may not have its new output yet
        for name, old in list(self._manifest.files.items()):
            if (path := self._folder / name) not in targets:
                if self._is_inside(path) and sha256_of(path) == old.sha256:
                    path.unlink()
                del self._manifest.files[name]
