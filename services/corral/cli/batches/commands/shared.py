"""What the subcommands share: their arguments, loading the batch, and reporting on its files."""

from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from corral.cli.batches.edits import TakenEdits
from corral.cli.batches.loading import LoadedBatch, load_batch, upload
from corral.cli.batches.origins import ask_which, other_folder
from corral.cli.batches.reports import counted, some_of
from corral.cli.batches.running import RunResult
from corral.cli.connection import with_client
from corral.cli.output import complain, harmless, note, warn
from corral.client import Client

T = TypeVar("T")

File = Annotated[Path, typer.Argument(help="The batch file.")]
Only = Annotated[
    list[str] | None, typer.Option(metavar="FILE", help="A source file or pattern. May be repeated.")
]
Address = Annotated[
    str, typer.Argument(metavar="CHUNK", help="As the last run numbered it, such as ch1.txt:3.")
]
StageName = Annotated[str, typer.Option("--stage", help="By default the last.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
MaxCalls = Annotated[int | None, typer.Option(min=0, max=2**31 - 1, help="Stop after this many calls.")]

_MOST_PROBLEMS = 10


def with_batch(
    file: Path,
    work: Callable[[Client, LoadedBatch], Awaitable[T]],
    if_from_elsewhere: Callable[[str], None] = ask_which,
) -> T:
    batch = load_batch(file)
    warn_of(batch.warnings)

    async def uploaded(client: Client) -> T:
        if problem := await other_folder(client, batch):
            if_from_elsewhere(problem)
        await upload(client, batch)
        return await work(client, batch)

    return with_client("checkpoint", uploaded)


def warn_of(warnings: Iterable[str]) -> None:
    for warning in warnings:
        warn(warning)


def print_lines(lines: Iterable[str]) -> None:
    print(harmless("\n".join(lines)))


def report_files(result: RunResult) -> None:
    report_edits(result.edits)
    for path in result.left_alone:
        complain(f"{path} is not as corral wrote it, and stays; run again, move it away, or use --overwrite.")
    if result.deleted:
        note(f"Deleted {some_of(result.deleted)}.")
    if result.without_source:
        note(f"These have no source any more, and stay until --prune: {some_of(result.without_source)}.")


def report_edits(edits: TakenEdits) -> None:
    for path, count in edits.counts.items():
        note(f"Took in {counted(count, 'edit')} of {path}.")
    for path, copy in edits.without_text.items():
        warn(f"{path} was changed, but has no new edit of text to take in; a copy of it is {copy}.")
    for path, problems in edits.problems.items():
        for problem in problems[:_MOST_PROBLEMS]:
            complain(f"{path}: {problem}.")
        note(f"{path} stays as you left it, until that is settled or --overwrite replaces it.")
