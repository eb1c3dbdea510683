"""Writes a run's output: atomically, inside `output`, and over nothing that a person has changed."""

import hashlib
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from corral.api.errors import CorralError
from corral.api.rest.batches import Batch, Chunk, FileSummary
from corral.cli.batches.loading import LoadedBatch, Scan
from corral.cli.batches.manifest import Manifest, Written
from corral.client import Client
from corral.common.atomic_write import AtomicWrite, as_one_line_errors, sha256_of
from corral.common.errors import conflict


def what_to_do(
    old: Written | None, new: Written, present: str, *, overwrite: bool
) -> Literal["write", "nothing", "wait", "leave"]:
    """`present` is the hash of the file that is there now, if one is."""
    if present and old and old.is_whole and not new.is_whole:
        return "wait"  # the last whole output is worth more than part of the next
    if present == new.sha256:
        return "nothing"
    return "write" if overwrite or not present or (old and present == old.sha256) else "leave"


class Output:
    def __init__(self, client: Client, batch: LoadedBatch, *, overwrite: bool) -> None:
        self._client, self._batch, self._overwrite = client, batch, overwrite
        self._manifest = Manifest(batch.file.output_folder, batch.name)
        file = batch.file
        self._style = [file.language, file.bilingual, [stage.columns for stage in file.stages]]
        self._scans = {each.name: scan for scan in batch.scans for each in scan.files}
        self._finished: dict[str, FileSummary] = {}
        self.written: set[Path] = set()
        self.left_alone: set[Path] = set()
        """Files that were not written, since a person has changed or made them."""

    async def write_finished(self, run: Batch) -> None:
        """Writes the sources that a run has finished so far. A failure is met again by `write`."""
        new = {each.name: each for each in run.files if each.name not in self._finished}
        self._finished |= new
        scans = {self._scans[name].source.name: self._scans[name] for name in new}.values()
        if whole := [scan for scan in scans if all(file.name in self._finished for file in scan.files)]:
            with suppress(CorralError):
                await self._write(run, whole, self._finished)

    async def write(self, ended: Batch) -> None:
        await self._write(ended, self._batch.scans, {file.name: file for file in ended.files})

    async def _write(self, run: Batch, scans: Sequence[Scan], summaries: Mapping[str, FileSummary]) -> None:
        with as_one_line_errors():
            try:
                for scan in scans:
                    await self._update(run, scan, summaries)
            finally:
                self._manifest.save()

    async def _update(self, run: Batch, scan: Scan, summaries: Mapping[str, FileSummary]) -> None:
        covered = [summaries[file.name] for file in scan.files if file.name in summaries]
        if not covered or (
            any(each.pending for each in covered) and not any(each.ok or each.flagged for each in covered)
        ):
            return
        manifest, target = self._manifest, self._batch.file.target_of(scan.source.name)
        name = target.relative_to(manifest.folder).as_posix()
        old = manifest.files.get(name)
        made_of = hashlib.sha256(
            repr([scan.stamp, self._style, [e.digest for e in covered]]).encode()
        ).hexdigest()
        is_unchanged = old and old.made_of == made_of and target.exists()
        if is_unchanged and old and not (self._overwrite and sha256_of(target) != old.sha256):
            return
        if scan.source.format and not scan.is_current:  # its output is made from the file too
            raise conflict(f"{scan.source.path} changed during the run; run the batch again.")
        states: set[str] = set()

        async def chunks_of(label: str) -> AsyncIterator[Chunk]:
            async for chunk in self._client.chunks(run.name, file=label, run_id=run.run_id, paragraphs=True):
                states.add(chunk.state)
                yield chunk

        with (
            AtomicWrite(manifest.checked(target)) as draft,
            manifest.new_paragraphs(name) as (note, paragraphs),
        ):
            await scan.source.write(draft.file, chunks_of, note)
            new = Written(made_of=made_of, sha256=draft.sha256(), is_whole="pending" not in states)
            action = what_to_do(old, new, sha256_of(target), overwrite=self._overwrite)
            if action == "write":
                draft.publish()
                self.written.add(target)
            if action in ("write", "nothing"):
                paragraphs.publish()
                manifest.files[name] = new
        if action == "leave":
            self.left_alone.add(target)

    def without_source(self) -> list[Path]:
        """The files that it once wrote, and whose sources have left the batch."""
        manifest = self._manifest
        targets = {self._batch.file.target_of(scan.source.name) for scan in self._batch.scans}
        paths = (manifest.folder / name for name in manifest.files)
        return [path for path in paths if path not in targets and manifest.is_inside(path) and path.is_file()]

    def delete(self, paths: list[Path]) -> list[Path]:
        """Returns those that it deleted: the ones that are as it wrote them."""
        manifest, deleted = self._manifest, []
        with as_one_line_errors():
            for path in paths:
                name = path.relative_to(manifest.folder).as_posix()
                if sha256_of(path) == manifest.files[name].sha256:
                    path.unlink()
                    manifest.forget(name)
                    deleted.append(path)
            manifest.save()
        return deleted
