"""Takes a person's edits of the output files in, as corrections."""

import hashlib
import io
import shutil
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from corral.api.errors import Code, CorralError
from corral.api.rest.batches import Chunk, Correction
from corral.cli.batches.corrections import send_corrections
from corral.cli.batches.finding import TEXTS
from corral.cli.batches.loading import LoadedBatch
from corral.cli.batches.manifest import Manifest
from corral.cli.batches.paragraphs import excerpt
from corral.cli.batches.source import Edit, Edits, Source, WrittenText
from corral.cli.batches.text import TextFile
from corral.client import Client
from corral.common.atomic_write import as_one_line_errors, sha256_of
from corral.formats.text import InputFile

_NO_RECORD = "corral has no record of its paragraphs; make the edits with `corral batch correct`"


@dataclass
class TakenEdits:
    counts: dict[Path, int] = field(default_factory=dict)
    problems: dict[Path, list[str]] = field(default_factory=dict)
    """For each file that stays as it is, since something in it could not be taken in."""
    without_text: dict[Path, Path] = field(default_factory=dict)
    """Files that were changed, but not in their text, and where each one's copy is."""


def edited_files(batch: LoadedBatch, manifest: Manifest) -> Iterator[tuple[str, Source]]:
    """Also those whose source was renamed or moved away since."""
    sources = {batch.file.target_of(scan.source.name): scan.source for scan in batch.scans}
    for name, written in manifest.files.items():
        path = manifest.folder / name
        if manifest.is_inside(path) and path.is_file() and sha256_of(path) != written.sha256:
            if path in sources:
                yield name, sources[path]
            elif kind := TEXTS.get(path.suffix.lower()):
                yield name, kind(path, name, batch.file, in_folder=batch.file.source.is_dir())


async def take_edits(client: Client, batch: LoadedBatch) -> TakenEdits:
    manifest, taken = Manifest(batch.file.output_folder, batch.name), TakenEdits()
    with as_one_line_errors():
        for name, source in list(edited_files(batch, manifest)):
            path = manifest.folder / name
            present = sha256_of(path)
            count, problems = await _take(client, batch.name, manifest, name, source)
            taken.counts |= {path: count} if count else {}
            if problems:
                taken.problems[path] = problems
                continue
            # It may have more than text, such as new styles or comments, and is about to be written again.
            (backup := manifest.backup_path(name)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, backup)
            taken.without_text |= {} if count else {path: backup}
            manifest.files[name] = manifest.files[name].model_copy(update={"sha256": present, "made_of": ""})
            manifest.save()
    return taken


async def _take(
    client: Client, batch: str, manifest: Manifest, name: str, source: Source
) -> tuple[int, list[str]]:
    shown = manifest.paragraphs_of(name)
    if (
        shown is None
        and (shown := await _as_last_run_had_it(client, batch, source, manifest.files[name].sha256)) is None
    ):
        return 0, [_NO_RECORD]
    try:
        edits = source.edits_in(InputFile.at(manifest.folder / name), shown)
    except CorralError as error:
        edits = Edits(problems=[error.message.rstrip(".")])
    result = await send_corrections(client, batch, [_correction_of(edit, shown) for edit in edits.found])
    refused = {each.index: each.reason for each in result.refused}
    accepted = [edit for index, edit in enumerate(edits.found) if index not in refused]
    for edit in reversed(accepted):
        shown[edit.shown.start : edit.shown.stop] = [edit.now]
    manifest.set_paragraphs(name, shown)
    why = [
        f"{excerpt(edits.found[index].now.text)} is not taken, since {reason}"
        for index, reason in refused.items()
        # A flagged paragraph that has only lost its marks holds no work of the person's.
        if edits.found[index].now.text.split() != edits.found[index].now.source.split()
    ]
    return len(accepted), edits.problems + why


def _correction_of(edit: Edit, shown: Sequence[WrittenText]) -> Correction:
    now, old = edit.now, "\n\n".join(shown[index].text for index in edit.shown)
    return Correction(
        file=now.label, start=now.start, source=now.source, text=now.text, stage=now.stage, replaces=old
    )


async def _as_last_run_had_it(
    client: Client, batch: str, source: Source, sha256: str
) -> list[WrittenText] | None:
    """0.1.0 recorded only a file's hash. If the last run's text has that hash, it is what was written."""
    if not isinstance(source, TextFile):
        return None
    try:
        chunks = [chunk async for chunk in client.chunks(batch, file=source.name, paragraphs=True)]
    except CorralError as error:
        if error.code is not Code.NOT_FOUND:
            raise
        return None

    async def chunks_of(_: str) -> AsyncIterator[Chunk]:
        for chunk in chunks:
            yield chunk

    shown: list[WrittenText] = []
    await source.write(written := io.BytesIO(), chunks_of, shown.append)
    by_chunks = "".join(f"{chunk.before}{chunk.output}{chunk.after}" for chunk in chunks).encode()
    return (
        shown
        if sha256 in (hashlib.sha256(each).hexdigest() for each in (written.getvalue(), by_chunks))
        else None
    )
