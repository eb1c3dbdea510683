"""`corral store`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from corral.api.rest.store import ExportedAnswer
from corral.cli.batches.reading import MIB, lines_of
from corral.cli.batches.reports import counted
from corral.cli.connection import with_client
from corral.cli.output import AsJson, print_json, print_table
from corral.client import Client
from corral.common.documents import describe_problem
from corral.common.drafts import Draft, as_one_line_errors
from corral.common.errors import invalid

app = typer.Typer(help="Look after the stored answers.", no_args_is_help=True)

OfModel = Annotated[str, typer.Option("--model", "-m", help="Only this model's answers.")]

_MOST_BYTES = 65_536 * MIB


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
    """Write the answers, with their requests, as JSON lines."""

    async def work(client: Client) -> int:
        count = 0
        with as_one_line_errors(), Draft(file, private=True) as draft:
            async for answer in client.export_answers(model=model):
                draft.file.write(f"{answer.model_dump_json()}\n".encode())
                count += 1
            draft.publish()
        return count

    print(f"Exported {counted(with_client('checkpoint', work), 'answer')}.")


@app.command("import")
def import_answers(file: Path) -> None:
    """Add exported answers. Those that are there already stay."""

    async def work(client: Client) -> tuple[int, int]:
        results = [await client.import_answers(page) for page in _pages(file)]
        return sum(each.added for each in results), sum(each.present for each in results)

    added, present = with_client("checkpoint", work)
    print(f"Imported {counted(added, 'answer')}; {present:,} were there already.")


def _pages(file: Path) -> Iterator[list[ExportedAnswer]]:
    page, size = [], 0
    for number, line in enumerate(lines_of(file, _MOST_BYTES), 1):
        try:
            page += [ExportedAnswer.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            cause = describe_problem(error.errors()[0])
            raise invalid(f"{file}, line {number}: this is no exported answer ({cause}).") from None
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
