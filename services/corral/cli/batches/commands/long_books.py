"""Keeps finished files, proposes terms, and renames one."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from corral.api.rest.batches import Batch
from corral.cli.batches import glossary, reports
from corral.cli.batches.batchfile import read_batch_file
from corral.cli.batches.commands.shared import (
    File,
    MaxCalls,
    Only,
    Yes,
    print_lines,
    report_edits,
    report_files,
    with_batch,
)
from corral.cli.batches.confirming import confirm
from corral.cli.batches.edits import take_edits
from corral.cli.batches.following import run_to_its_end
from corral.cli.batches.loading import LoadedBatch, load_batch, upload
from corral.cli.batches.reports import counted, some_of
from corral.cli.batches.running import RunResult, run_and_write
from corral.cli.batches.terms import proposed_rows, terms_batch
from corral.cli.output import complain, harmless, note, print_table
from corral.client import Client
from corral.common.errors import conflict, invalid


def keep(
    file: File,
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILES]...", help="Names or patterns. By default all that are finished."),
    ] = None,
    release: Annotated[bool, typer.Option("--release", help="Undo it.")] = False,
) -> None:
    """Freeze files as the last run left them, so that a new model or prompt applies to new text only."""
    names = with_batch(
        file, lambda client, batch: client.keep_files(batch.name, files or (), release=release)
    )
    did = f"{'Released' if release else 'Kept'} {counted(len(names), 'file')}"
    print(harmless(f"{did}: {some_of(names)}." if names else f"{did}."))


def terms(
    file: File,
    only: Only = None,
    max_calls: MaxCalls = None,
    min_count: Annotated[int, typer.Option(min=1, help="Leave out terms that occur less often.")] = 1,
) -> None:
    """Add the text's names and terms to the glossary, as `proposed` rows. It makes a call for each chunk."""
    if (target := read_batch_file(file).glossary_file) is None:
        raise invalid(f"{file} names no glossary to add terms to; add `glossary: glossary.csv`.")
    if target.ending == ".csv" and not Path(target.name).exists():
        glossary.save(target, "source,target,note\n".encode(target.encoding))

    async def work(client: Client, batch: LoadedBatch) -> tuple[Batch, list[dict[str, str | int]]]:
        await upload(client, own := terms_batch(batch))
        ended = await run_to_its_end(client, own, only or (), max_calls)
        return ended, await proposed_rows(client, own.name, glossary.spellings_in(target), min_count)

    ended, rows = with_batch(file, work)
    if rows:
        glossary.save(target, glossary.with_rows(target, rows))
        print_table(
            ["source", "target", "count"], [(row["source"], row["target"], row["count"]) for row in rows]
        )
    print(f"Made {counted(ended.calls, 'call')}, and proposed {counted(len(rows), 'term')}.")
    if rows:
        note(f"They are in {target.name}; set the `status` of those that you want to `approved`.")
    if ended.state == "failed":
        complain(ended.error)
    raise typer.Exit(reports.exit_code(ended.selected or ended, ended))


def rename(
    file: File,
    old: Annotated[str, typer.Argument(help="The term's target, or its source.")],
    new: Annotated[str, typer.Argument(help="Its new target.")],
    everywhere: Annotated[
        bool, typer.Option("--everywhere", help="Also where the source does not have the term.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Change a term's target in the glossary and in the accepted text, with no model call."""

    async def work(client: Client, batch: LoadedBatch) -> RunResult:
        report_edits(edits := await take_edits(client, batch))
        if edits.problems:
            raise conflict("Nothing was renamed, since the output has edits that cannot be taken in.")
        renaming = partial(client.rename_term, batch.name, old, new, batch.definition, everywhere=everywhere)
        print_lines(reports.renaming_lines(preview := await renaming(dry_run=True), new))
        if not (yes or confirm("Rename it?")):
            raise conflict("Nothing was renamed; add --yes to go ahead.")
        assert batch.file.glossary_file
        content = glossary.with_target(batch.file.glossary_file, preview.source, new)
        await renaming()
        glossary.save(batch.file.glossary_file, content)
        return await run_and_write(client, load_batch(file), max_calls=0)

    result = with_batch(file, work)
    print_lines(reports.run_lines(result.batch, len(result.written)))
    report_files(result)
