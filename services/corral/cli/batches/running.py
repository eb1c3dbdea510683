"""All that `corral batch run` does: take edits in, make the calls, and write the output."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from corral.api.rest.batches import Batch
from corral.cli.batches.edits import TakenEdits, take_edits
from corral.cli.batches.following import run_to_its_end
from corral.cli.batches.loading import LoadedBatch
from corral.cli.batches.writing import Output
from corral.client import Client


@dataclass(frozen=True)
class RunResult:
    batch: Batch
    edits: TakenEdits
    written: list[Path]
    left_alone: list[Path]
    """Files in the output's place that corral did not write, or that changed during the run."""
    without_source: list[Path]
    deleted: list[Path]


async def run_and_write(
    client: Client,
    batch: LoadedBatch,
    *,
    only: Sequence[str] = (),
    max_calls: int | None = None,
    overwrite: bool = False,
    prune: bool = False,
) -> RunResult:
    edits = TakenEdits() if overwrite else await take_edits(client, batch)
    output = Output(client, batch, overwrite=overwrite)
    ended = await run_to_its_end(client, batch, only, max_calls, output.write_finished)
    await output.write(ended)
    deleted = output.delete(output.without_source()) if prune else []
    left_alone = sorted(output.left_alone - edits.problems.keys())
    return RunResult(ended, edits, sorted(output.written), left_alone, output.without_source(), deleted)
