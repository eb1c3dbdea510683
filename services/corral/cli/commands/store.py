"""`corral store`."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from corral.api.rest.batches import Correction
from corral.api.rest.store import ExportedAnswer
from corral.cli.batches.corrections import (
    BatchCorrection,
    exported_lines,
    numbered_lines,
    parse_line,
    send_corrections,
)
from corral.cli.batches.reports import counted, imported_line
from corral.cli.connection import with_client
from corral.cli.output import AsJson, harmless, print_json, print_table
from corral.client import Client
from corral.common.atomic_write import AtomicWrite, as_one_line_errors
from corral.common.jsontext import parse_object
from corral.formats.text import MIB

app = typer.Typer(help="Look after the stored answers.", no_args_is_help=True)

OfModel = Annotated[str, typer.Option("--model", "-m", help="Only this model's answers.")]


@app.command()
def stats(as_json: AsJson = False) -> None:
    """Count the answers, and the calls that they have saved."""
    found = with_client("checkpoint", lambda client: client.store_stats())
    if as_json:
        print_json(found)
        return
    rows = [(m.model, m.answers, m.characters, round(m.usage.host_seconds)) for m in found.models]
    print_table(["model", "answers", "characters", "host seconds"], rows)
    print(f"Saved: {counted(found.calls_saved, 'call')}, and {found.host_seconds_saved:,.0f} host seconds.")


@app.command()
def export(file: Path, model: OfModel = "") -> None:
    """Write the answers, with their requests, and the batches' corrections, as JSON lines."""

    async def work(client: Client) -> tuple[int, int]:
        answers = corrections = 0
        with as_one_line_errors(), AtomicWrite(file, private=True) as draft:
            async for answer in client.export_answers(model=model):
                draft.file.write(f"{answer.model_dump_json()}\n".encode())
                answers += 1
            for batch in () if model else (await client.batches()).batches:
                draft.file.writelines(lines := await exported_lines(client, batch.name))
                corrections += len(lines)
            draft.publish()
        return answers, corrections

    answers, corrections = with_client("checkpoint", work)
    also = f" and {counted(corrections, 'correction')}" if corrections else ""
    print(f"Exported {counted(answers, 'answer')}{also}.")


@app.command("import")
def import_answers(file: Path) -> None:
    """Add exported answers and corrections. Present answers stay, and so do newer corrections."""
    corrections: dict[str, list[Correction]] = defaultdict(list)

    async def work(client: Client) -> None:
        results = [await client.import_answers(page) for page in _pages(file, corrections)]
        added, present = sum(each.added for each in results), sum(each.present for each in results)
        print(f"Imported {counted(added, 'answer')}; {present:,} were there already.")
        for batch, of_batch in corrections.items():
            print(harmless(f"{batch}: {imported_line(await send_corrections(client, batch, of_batch))}"))

    with_client("checkpoint", work)


def _pages(file: Path, corrections: dict[str, list[Correction]]) -> Iterator[list[ExportedAnswer]]:
    """Puts the file's corrections aside, by batch."""
    page, size = [], 0
    for number, line in numbered_lines(file):
        if "batch" in parse_object(line, f"{file}, line {number}: this"):
            correction = parse_line(BatchCorrection, "correction", file, number, line)
            corrections[correction.batch].append(correction)
            continue
        page.append(parse_line(ExportedAnswer, "exported answer", file, number, line))
        if (size := size + len(line)) > MIB:
            yield page
            page, size = [], 0
    yield page


@app.command()
def prune(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and delete nothing.")] = False,
    unused_days: Annotated[
        float, typer.Option(min=0, help="Only those not made or reused for this long.")
    ] = 0,
    model: OfModel = "",
    as_json: AsJson = False,
) -> None:
    """Delete the answers that no batch still uses."""
    pruned = with_client(
        "checkpoint", lambda client: client.prune_store(dry_run=dry_run, unused_days=unused_days, model=model)
    )
    if as_json:
        print_json(pruned)
        return
    did = f"{'Would delete' if dry_run else 'Deleted'} {counted(pruned.deleted, 'answer')}"
    print(f"{did}, which took {pruned.host_seconds:,.0f} host seconds. Batches use {pruned.in_use:,} others.")
