"""Plans, runs, stops, lists and deletes batches."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from corral.api.rest.batches import Plan
from corral.cli.batches import reports
from corral.cli.batches.batchfile import read_batch_file
from corral.cli.batches.commands.shared import (
    File,
    MaxCalls,
    Only,
    Yes,
    print_lines,
    report_files,
    warn_of,
    with_batch,
)
from corral.cli.batches.confirming import confirm
from corral.cli.batches.corrections import (
    corrections_of,
)
from corral.cli.batches.edits import edited_files
from corral.cli.batches.loading import LoadedBatch
from corral.cli.batches.manifest import Manifest
from corral.cli.batches.origins import ask_which
from corral.cli.batches.reports import counted, some_of
from corral.cli.batches.running import run_and_write
from corral.cli.connection import with_client
from corral.cli.output import AsJson, complain, local_time, note, print_json, print_table, warn
from corral.client import Client
from corral.common.errors import conflict


def plan(file: File, only: Only = None, as_json: AsJson = False) -> None:
    """Say what a run would cost, and why. It calls no model."""
    planned = _plan(file, only)
    print_json(planned) if as_json else print_lines(reports.plan_lines(planned))


def run(
    file: File,
    only: Only = None,
    max_calls: MaxCalls = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace edited output, and take no edit in.")
    ] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Delete output whose source is gone.")] = False,
    same: Annotated[
        bool, typer.Option("--same", help="This is the batch of that name which ran from another folder.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Take in edits of the output, make the calls that are needed, and write the output.

    Exits with 0 if all is good, 3 if chunks are flagged, 4 if chunks are pending, and 1 on failure.
    """
    work = partial(run_and_write, only=only or (), max_calls=max_calls, overwrite=overwrite, prune=prune)
    result = with_batch(file, work, note if same else ask_which)
    ended = result.batch
    warn_of(ended.warnings)
    print_json(ended) if as_json else print_lines(reports.run_lines(ended, len(result.written)))
    report_files(result)
    if ended.flagged:
        note(f"`corral batch status {file}` lists the flagged chunks.")
    if ended.state == "failed":
        complain(ended.error)
    elif ended.state == "cancelled":
        note("The run was cancelled.")
        raise typer.Exit(reports.UNFINISHED)
    has_failed = result.left_alone or result.edits.problems or ended.state == "failed"
    raise typer.Exit(reports.FAILED if has_failed else reports.exit_code(ended.selected or ended, ended))


def status(file: File, only: Only = None, as_json: AsJson = False) -> None:
    """List the flagged chunks with their reasons. It exits as `run` does."""
    planned = _plan(file, only)
    print_json(planned) if as_json else print_lines(reports.status_lines(planned))
    raise typer.Exit(reports.exit_code(planned, planned.last_run))


def _plan(file: Path, only: list[str] | None) -> Plan:
    async def work(client: Client, batch: LoadedBatch) -> Plan:
        manifest = Manifest(batch.file.output_folder, batch.name)
        if edited := [name for name, _ in edited_files(batch, manifest)]:
            note(f"The next run first takes in your edits of {some_of(edited)}.")
        return await client.plan_batch(batch.name, batch.definition, only=only or ())

    planned = with_batch(file, work, warn)
    warn_of(planned.warnings)
    return planned


def cancel(file: File) -> None:
    """Stop the batch's run. Its answers are kept."""
    name = read_batch_file(file).name
    last = with_client("checkpoint", lambda client: client.cancel_batch(name))
    print(f"{name}: the last run is {last.state}.")


def list_batches(as_json: AsJson = False) -> None:
    """List the last run of each batch."""
    listing = with_client("checkpoint", lambda client: client.batches())
    rows = [(b.name, b.state, b.ok, b.flagged, b.pending, local_time(b.updated_at)) for b in listing.batches]
    if as_json:
        print_json(listing)
    else:
        print_table(["name", "state", "ok", "flagged", "pending", "updated"], rows)


def delete(name: str, yes: Yes = False) -> None:
    """Forget a batch, with its corrections and re-rolls. Its answers stay until they are pruned."""

    async def work(client: Client) -> None:
        if not yes and (found := await corrections_of(client, name, kept=True)):
            own, kept = sum(not each.kept for each in found), sum(each.kept for each in found)
            loss = f"'{name}' has {counted(own, 'correction')} and {counted(kept, 'kept paragraph')}."
            if not confirm(f"{loss} Delete them?"):
                raise conflict(f"{loss} Save them with `corral batch corrections --export`, and add --yes.")
        await client.delete_batch(name)

    with_client("checkpoint", work)
