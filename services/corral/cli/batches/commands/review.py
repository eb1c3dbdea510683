"""Shows, re-rolls and corrects chunks."""

from pathlib import Path
from typing import Annotated

import typer

from corral.api.rest.batches import ChunkAddress, Correction
from corral.cli.batches import reports
from corral.cli.batches.batchfile import read_batch_file
from corral.cli.batches.commands.shared import Address, File, StageName, print_lines, with_batch
from corral.cli.batches.corrections import (
    corrections_of,
    exported_lines,
    numbered_lines,
    parse_line,
    send_corrections,
)
from corral.cli.batches.paragraphs import excerpt
from corral.cli.batches.reports import counted
from corral.cli.connection import with_client
from corral.cli.output import AsJson, note, print_json, print_table, warn
from corral.cli.piped import read_piped
from corral.common.atomic_write import AtomicWrite, as_one_line_errors
from corral.common.errors import invalid
from corral.formats.text import MIB, InputFile


def show(file: File, chunk: Address, as_json: AsJson = False) -> None:
    """Print a chunk's prompts, attempts, verdicts and provenance."""
    address = _address(chunk)
    trace = with_batch(
        file, lambda client, batch: client.show_chunk(batch.name, address, batch.definition), warn
    )
    print_json(trace) if as_json else print_lines(reports.trace_lines(trace))


def reroll(
    file: File,
    chunks: Annotated[list[str] | None, typer.Argument(metavar="CHUNK...", help="Such as ch1.txt:3.")] = None,
    flagged: Annotated[bool, typer.Option("--flagged", help="Every flagged chunk.")] = False,
    stage: StageName = "",
) -> None:
    """Reject answers, so that the next run asks again."""
    addresses = [_address(chunk) for chunk in chunks or ()]
    count = with_batch(
        file,
        lambda client, batch: client.reroll(
            batch.name, addresses, batch.definition, flagged=flagged, stage=stage
        ),
    )
    print(f"The next run asks again for {reports.counted(count, 'chunk')}.")
    if flagged and not count:
        note("None is flagged, or the model would say the same; raise `temperature`, or name `escalate_to`.")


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
    fixed = with_batch(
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
    print_lines(reports.correction_lines(fixed, paragraph))


def _address(written: str) -> ChunkAddress:
    file, _, number = written.rpartition(":")
    if not number.isdecimal() or len(number) > 9:
        raise invalid(f"'{written}' names no chunk; write the file and the number, as in ch1.txt:3.")
    return ChunkAddress(file=file, number=int(number))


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
        imported = with_batch(file, lambda client, _: send_corrections(client, name, given))
        print_lines([reports.imported_line(imported)])
    elif export:
        lines = with_client("checkpoint", lambda client: exported_lines(client, name))
        with as_one_line_errors(), AtomicWrite(export, private=True) as draft:
            draft.file.writelines(lines)
            draft.publish()
        print(f"Exported {counted(len(lines), 'correction')}.")
    else:
        found = with_client("checkpoint", lambda client: corrections_of(client, name))
        rows = [
            (c.file, c.stage, "unused" if c.unused else "used", excerpt(c.source), excerpt(c.text))
            for c in found
        ]
        print_json(found) if as_json else print_table(["file", "stage", "state", "source", "text"], rows)
