"""Moves corrections between a batch and a file of JSON lines."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from corral.api.rest.batches import Correction, ImportedCorrections
from corral.client import Client
from corral.common.errors import invalid
from corral.common.yaml_files import describe_problem
from corral.formats.text import MIB, InputFile

T = TypeVar("T", bound=BaseModel)

_MOST_BYTES = 65_536 * MIB


class BatchCorrection(Correction):
    """A line of an export."""

    batch: str = ""


async def exported_lines(client: Client, batch: str) -> list[bytes]:
    """With the kept text, which no run could make again."""
    # Unused ones come last, so that an import gives them only paragraphs that no other correction has.
    ordered = sorted(await corrections_of(client, batch, kept=True), key=lambda each: each.unused)
    lines = (BatchCorrection(batch=batch, **dict(each)) for each in ordered)
    return [line.model_dump_json(exclude={"replaces"}).encode() + b"\n" for line in lines]


async def corrections_of(client: Client, batch: str, *, kept: bool = False) -> list[Correction]:
    """In the order of the book."""
    corrections = [each async for each in client.corrections(batch, kept=kept)]
    return sorted(corrections, key=lambda each: (each.file, each.start, each.source))


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    return (each for each in enumerate(InputFile.at(path).lines(_MOST_BYTES), 1) if each[1].strip())


def parse_line(model: type[T], what: str, path: Path, number: int, line: str) -> T:
    try:
        return model.model_validate_json(line)
    except ValidationError as error:
        raise invalid(
            f"{path}, line {number}: this is no {what} ({describe_problem(error.errors()[0])})."
        ) from None


async def send_corrections(
    client: Client, batch: str, corrections: Sequence[Correction]
) -> ImportedCorrections:
    total, start, size = ImportedCorrections(added=0, present=0, refused=[]), 0, 0
    for end, each in enumerate(corrections, 1):
        if (size := size + len(each.source) + len(each.text) + 200) > MIB or end == len(corrections):
            page = await client.import_corrections(batch, corrections[start:end])
            total.added, total.present = total.added + page.added, total.present + page.present
            total.refused += [one.model_copy(update={"index": start + one.index}) for one in page.refused]
            start, size = end, 0
    return total
