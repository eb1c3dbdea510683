"""Finds chunks by the file and the number that a person gives."""

from collections import defaultdict
from collections.abc import Sequence

from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.batches.chunks import Chunk, read_chunks
from corral.checkpoint.batches.job import Job
from corral.common.database import Database
from corral.common.errors import invalid, not_found


def numbers_by_file(job: Job, addresses: Sequence[pb.ChunkAddress]) -> dict[str, set[int]]:
    numbers: dict[str, set[int]] = defaultdict(set)
    for address in addresses:
        file, *others = job.files_like([address.file] if address.file else [])
        if others:
            raise invalid(f"Say which file is meant, as in {file.name}:{address.number}.")
        numbers[file.name].add(address.number)
    return numbers


async def chunks_at(database: Database, job: Job, addresses: Sequence[pb.ChunkAddress]) -> list[Chunk]:
    numbers = numbers_by_file(job, addresses)
    found: list[Chunk] = []
    async for chunks in read_chunks(database, job, [f for f in job.definition.files if f.name in numbers]):
        found += [chunk for chunk in chunks if chunk.number in numbers[chunk.file]]
    for chunk in found:
        numbers[chunk.file].remove(chunk.number)
    for name, missing in numbers.items():
        if missing:
            raise not_found(
                f"{name} has no chunk {min(missing)}; they are numbered from 1, as in the last run."
            )
    return found
