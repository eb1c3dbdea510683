"""`corral batch`."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from corral.api.rest.batches import Batch, ChunkAddress, Correction, Plan
from corral.cli.batches import glossary, reports
from corral.cli.batches.asking import confirm
from corral.cli.batches.batchfile import read_batch_file
from corral.cli.batches.corrections import (
    exported_lines,
    in_book_order,
    numbered_lines,
    parse_line,
    send_corrections,
)
from corral.cli.batches.edits import TakenEdits, edited_files, take_edits
from corral.cli.batches.following import run_to_its_end
from corral.cli.batches.loading import LoadedBatch, load_batch, upload
from corral.cli.batches.manifest import Manifest
from corral.cli.batches.origins import ask_which, other_folder
from corral.cli.batches.paragraphs import excerpt
from corral.cli.batches.reports import counted, some_of
from corral.cli.batches.running import RunResult, run_and_write
from corral.cli.batches.terms import proposed_rows, terms_batch
from corral.cli.connection import with_client
from corral.cli.output import AsJson, complain, harmless, local_time, note, print_json, print_table, warn
from corral.cli.piped import read_piped
from corral.client import Client
from corral.common.atomic_write import AtomicWrite, as_one_line_errors
from corral.common.errors import conflict, invalid
from corral.formats.text import MIB, InputFile

T = TypeVar("T")

app = typer.Typer(help="Run a long job whose answers are paid for once.", no_args_is_help=True)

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


def _with_batch(
    file: Path,
    work: Callable[[Client, LoadedBatch], Awaitable[T]],
    if_from_elsewhere: Callable[[str], None] = ask_which,
) -> T:
    batch = load_batch(file)
    _warn(batch.warnings)

    async def uploaded(client: Client) -> T:
        if problem := await other_folder(client, batch):
            if_from_elsewhere(problem)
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
    async def work(client: Client, batch: LoadedBatch) -> Plan:
        if edited := [
            name for name, _ in edited_files(batch, Manifest(batch.file.output_folder, batch.name))
        ]:
            note(f"The next run first takes in your edits of {some_of(edited)}.")
        return await client.plan_batch(batch.name, batch.definition, only=only or ())

    planned = _with_batch(file, work, warn)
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
    result = _with_batch(file, work, note if same else ask_which)
    ended = result.batch
    _warn(ended.warnings)
    print_json(ended) if as_json else _print(reports.run_lines(ended, len(result.written)))
    _tell_of_files(result)
    if ended.flagged:
        note(f"`corral batch status {file}` lists the flagged chunks.")
    if ended.state == "failed":
        complain(ended.error)
    elif ended.state == "cancelled":
        note("The run was cancelled.")
        raise typer.Exit(reports.UNFINISHED)
    has_failed = result.spared or result.edits.problems or ended.state == "failed"
    raise typer.Exit(reports.FAILED if has_failed else reports.exit_code(ended.selected or ended, ended))


def _tell_of_files(result: RunResult) -> None:
    _tell_of_edits(result.edits)
    for path in result.spared:
        complain(f"{path} is not as corral wrote it, and stays; run again, move it away, or use --overwrite.")
    if result.deleted:
        note(f"Deleted {some_of(result.deleted)}.")
    if result.without_source:
        note(f"These have no source any more, and stay until --prune: {some_of(result.without_source)}.")


def _tell_of_edits(edits: TakenEdits) -> None:
    for path, count in edits.counts.items():
        note(f"Took in {counted(count, 'edit')} of {path}.")
    for path, copy in edits.without_text.items():
        warn(f"{path} was changed, but has no new edit of text to take in; a copy of it is {copy}.")
    for path, problems in edits.problems.items():
        for problem in problems[:_MOST_PROBLEMS]:
            complain(f"{path}: {problem}.")
        note(f"{path} stays as you left it, until that is settled or --overwrite replaces it.")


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
    trace = _with_batch(
        file, lambda client, batch: client.show_chunk(batch.name, address, batch.definition), warn
    )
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
    is_right: Annotated[
        bool, typer.Option("--confirm", help="Let a flagged correction stand as it is.")
    ] = False,
    paragraph: Annotated[
        int, typer.Option(min=0, max=2**31 - 1, help="Only this paragraph of it, from 1.")
    ] = 0,
    here: Annotated[bool, typer.Option("--here", help="Leave other chunks with the same source.")] = False,
    stage: StageName = "",
) -> None:
    """Put your own text in place of a chunk's answer. No run replaces it."""
    address = _address(chunk)
    if (text is not None) + bool(from_file) + remove + is_right > 1:
        raise invalid("Give only one of the text, --from, --remove and --confirm.")
    if text is None and not (remove or is_right):
        text = InputFile.at(from_file).text(4 * MIB) if from_file else read_piped(must_come=True)
    fixed = _with_batch(
        file,
        lambda client, b: client.correct(
            b.name,
            address,
            text,
            b.definition,
            stage=stage,
            confirm=is_right,
            paragraph=paragraph,
            here_only=here,
        ),
    )
    _print(reports.correction_lines(fixed, paragraph))


@app.command()
def corrections(
    file: File,
    export: Annotated[Path | None, typer.Option(metavar="FILE", help="Write them as JSON lines.")] = None,
    from_file: Annotated[
        Path | None, typer.Option("--import", metavar="FILE", help="Add exported ones.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List, export or import a batch's corrections. An export has its kept text too."""
    name = read_batch_file(file).name
    if export and from_file:
        raise invalid("Give only one of --export and --import.")
    if from_file:
        given = [parse_line(Correction, "correction", from_file, *each) for each in numbered_lines(from_file)]
        print(
            harmless(
                reports.imported_line(
                    _with_batch(file, lambda client, _: send_corrections(client, name, given))
                )
            )
        )
    elif export:
        lines = with_client("checkpoint", lambda client: exported_lines(client, name))
        with as_one_line_errors(), AtomicWrite(export, private=True) as draft:
            draft.file.writelines(lines)
            draft.publish()
        print(f"Exported {counted(len(lines), 'correction')}.")
    else:
        found = with_client("checkpoint", lambda client: _corrections_of(client, name))
        rows = [
            (c.file, c.stage, "unused" if c.unused else "used", excerpt(c.source), excerpt(c.text))
            for c in found
        ]
        print_json(found) if as_json else print_table(["file", "stage", "state", "source", "text"], rows)


async def _corrections_of(client: Client, name: str, *, kept: bool = False) -> list[Correction]:
    return in_book_order([each async for each in client.corrections(name, kept=kept)])


@app.command()
def keep(
    file: File,
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILES]...", help="Names or patterns. By default all that are finished."),
    ] = None,
    release: Annotated[bool, typer.Option("--release", help="Undo it.")] = False,
) -> None:
    """Freeze files as the last run left them, so that a new model or prompt applies to new text only."""
    names = _with_batch(
        file, lambda client, batch: client.keep_files(batch.name, files or (), release=release)
    )
    did = f"{'Released' if release else 'Kept'} {counted(len(names), 'file')}"
    print(harmless(f"{did}: {some_of(names)}." if names else f"{did}."))


@app.command()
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

    ended, rows = _with_batch(file, work)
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


@app.command()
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
        _tell_of_edits(edits := await take_edits(client, batch))
        if edits.problems:
            raise conflict("Nothing was renamed, since the output has edits that cannot be taken in.")
        renaming = partial(client.rename_term, batch.name, old, new, batch.definition, everywhere=everywhere)
        _print(reports.renaming_lines(preview := await renaming(dry_run=True), new))
        if not (yes or confirm("Rename it?")):
            raise conflict("Nothing was renamed; add --yes to go ahead.")
        assert batch.file.glossary_file
        content = glossary.with_target(batch.file.glossary_file, preview.source, new)
        await renaming()
        glossary.save(batch.file.glossary_file, content)
        return await run_and_write(client, load_batch(file), max_calls=0)

    result = _with_batch(file, work)
    _print(reports.run_lines(result.batch, len(result.written)))
    _tell_of_files(result)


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
def delete(name: str, yes: Yes = False) -> None:
    """Forget a batch, with its corrections and re-rolls. Its answers stay until they are pruned."""

    async def work(client: Client) -> None:
        if not yes and (found := await _corrections_of(client, name, kept=True)):
            own, kept = sum(not each.kept for each in found), sum(each.kept for each in found)
            loss = f"'{name}' has {counted(own, 'correction')} and {counted(kept, 'kept paragraph')}."
            if not confirm(f"{loss} Delete them?"):
                raise conflict(f"{loss} Save them with `corral batch corrections --export`, and add --yes.")
        await client.delete_batch(name)

    with_client("checkpoint", work)
