"""`corral batch`."""

from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from corral.api.rest.batches import Batch, ChunkAddress, Plan
from corral.cli.batches import reports
from corral.cli.batches.batchfile import read_batch_file
from corral.cli.batches.following import run_to_its_end
from corral.cli.batches.loading import LoadedBatch, load_batch, upload
from corral.cli.batches.reading import MIB, lines_of
from corral.cli.batches.writing import Output
from corral.cli.connection import with_client
from corral.cli.output import AsJson, complain, harmless, local_time, note, print_json, print_table, warn
from corral.cli.piped import read_piped
from corral.client import Client
from corral.common.errors import invalid

T = TypeVar("T")

app = typer.Typer(help="Run a long job whose answers are paid for once.", no_args_is_help=True)

File = Annotated[Path, typer.Argument(help="The batch file.")]
Only = Annotated[
    list[str] | None, typer.Option(metavar="FILE", help="A source file or pattern. May be repeated.")
]
Address = Annotated[str, typer.Argument(metavar="CHUNK", help="As `status` names it, such as ch1.txt:3.")]
StageName = Annotated[str, typer.Option("--stage", help="By default the last.")]


def _with_batch(file: Path, work: Callable[[Client, LoadedBatch], Awaitable[T]]) -> T:
    batch = load_batch(file)
    _warn(batch.warnings)

    async def uploaded(client: Client) -> T:
        await upload(client, batch)
        return await work(client, batch)

    return with_client("checkpoint", uploaded)


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        warn(warning)


def _print(lines: Iterable[str]) -> None:
    print(harmless("\n".join(lines)))


def _address(written: str) -> ChunkAddress:
    file, _, number = written.rpartition(":")
    if not number.isdecimal() or len(number) > 9:
        raise invalid(f"'{written}' names no chunk; write the file and the number, as in ch1.txt:3.")
    return ChunkAddress(file=file, number=int(number))


def _plan(file: Path, only: list[str] | None) -> Plan:
    planned = _with_batch(file, lambda client, b: client.plan_batch(b.name, b.definition, only=only or ()))
    _warn(planned.warnings)
    return planned


@app.command()
def plan(file: File, only: Only = None, as_json: AsJson = False) -> None:
    """Say what a run would cost, and why. It calls no model."""
    planned = _plan(file, only)
    print_json(planned) if as_json else _print(reports.plan_lines(planned))


@app.command()
def run(
    file: File,
    only: Only = None,
    max_calls: Annotated[
        int | None, typer.Option(min=0, max=2**31 - 1, help="Stop after this many calls.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace output that was edited by hand.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Make the calls that are needed, and write the output.

    Exits with 0 if all is good, 3 if chunks are flagged, 4 if chunks are pending, and 1 on failure.
    """

    async def work(client: Client, batch: LoadedBatch) -> tuple[Batch, Output]:
        ended = await run_to_its_end(client, batch, only or (), max_calls)
        output = Output(client, batch, ended, overwrite=overwrite)
        await output.write()
        return ended, output

    ended, output = _with_batch(file, work)
    _warn(ended.warnings)
    print_json(ended) if as_json else _print(reports.run_lines(ended, len(output.written)))
    if ended.flagged:
        note(f"`corral batch status {file}` lists the flagged chunks.")
    for path in output.edited:
        complain(f"{path} was edited by hand, and stays; use `corral batch correct`, or --overwrite.")
    if ended.state == "failed":
        complain(ended.error)
    elif ended.state == "cancelled":
        note("The run was cancelled.")
        raise typer.Exit(reports.UNFINISHED)
    raise typer.Exit(
        reports.FAILED if output.edited or ended.state == "failed" else reports.exit_code(ended, ended)
    )


@app.command()
def status(file: File, only: Only = None, as_json: AsJson = False) -> None:
    """List the flagged chunks with their reasons. It exits as `run` does."""
    planned = _plan(file, only)
    print_json(planned) if as_json else _print(reports.status_lines(planned))
    raise typer.Exit(reports.exit_code(planned, planned.last_run))


@app.command()
def show(file: File, chunk: Address, as_json: AsJson = False) -> None:
    """Print a chunk's prompts, attempts, verdicts and provenance."""
    address = _address(chunk)
    trace = _with_batch(file, lambda client, batch: client.show_chunk(batch.name, address, batch.definition))
    print_json(trace) if as_json else _print(reports.trace_lines(trace))


@app.command()
def reroll(
    file: File,
    chunks: Annotated[list[str] | None, typer.Argument(metavar="CHUNK...", help="Such as ch1.txt:3.")] = None,
    flagged: Annotated[bool, typer.Option("--flagged", help="Every flagged chunk.")] = False,
    stage: StageName = "",
) -> None:
    """Reject answers, so that the next run asks again."""
    addresses = [_address(chunk) for chunk in chunks or ()]
    count = _with_batch(
        file,
        lambda client, batch: client.reroll(
            batch.name, addresses, batch.definition, flagged=flagged, stage=stage
        ),
    )
    print(f"The next run asks again for {reports.counted(count, 'chunk')}.")
    if flagged and not count:
        note("None is flagged, or the model would say the same; raise `temperature`, or name `escalate_to`.")


@app.command()
def correct(
    file: File,
    chunk: Address,
    text: Annotated[str | None, typer.Argument(help="Or pipe it in.")] = None,
    from_file: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Read the text here.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take the correction back.")] = False,
    stage: StageName = "",
) -> None:
    """Put your own text in place of a chunk's answer. No run replaces it."""
    address = _address(chunk)
    if (text is not None) + bool(from_file) + remove > 1:
        raise invalid("Give only one of the text, --from and --remove.")
    if text is None and not remove:
        text = "".join(lines_of(from_file, 4 * MIB)) if from_file else read_piped(must_come=True)
    fixed = _with_batch(
        file, lambda client, b: client.correct(b.name, address, text, b.definition, stage=stage)
    )
    print(harmless(f"{fixed.file}:{fixed.number} is {fixed.state}. The next run writes it."))


@app.command()
def cancel(file: File) -> None:
    """Stop the batch's run. Its answers are kept."""
    name = read_batch_file(file).name
    last = with_client("checkpoint", lambda client: client.cancel_batch(name))
    print(f"{name}: the last run is {last.state}.")


@app.command("list")
def list_batches(as_json: AsJson = False) -> None:
    """List the last run of each batch."""
    listing = with_client("checkpoint", lambda client: client.batches())
    rows = [(b.name, b.state, b.ok, b.flagged, b.pending, local_time(b.updated_at)) for b in listing.batches]
    print_json(listing) if as_json else print_table(
        ["name", "state", "ok", "flagged", "pending", "updated"], rows
    )


@app.command()
def delete(name: str) -> None:
    """Forget a batch, with its corrections and re-rolls. Its answers stay until they are pruned."""
    with_client("checkpoint", lambda client: client.delete_batch(name))
