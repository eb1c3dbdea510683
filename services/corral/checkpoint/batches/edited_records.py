"""Takes a correction from a record whose fields were edited to the record that it has become.

A record's correction is stored under the hash of its fields, so an edit would otherwise leave it unused.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from sqlmodel import Session

from corral.api.batches.paragraphs import similarity, trigrams
from corral.api.batches.settings import Settings
from corral.api.batches.templates import fields_by_stage
from corral.api.v1.checkpoint_pb2 import Definition, SourceFile
from corral.checkpoint.batches.chunks import Chunk, has_records, read_records
from corral.checkpoint.batches.corrections import Correction, RecordMoves
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.matching import LEAST_SIMILARITY, MOST_CANDIDATES
from corral.checkpoint.batches.stages import source_id


class _Version:
    """The records of some files. They are read again for each use: a table may be too large for memory."""

    def __init__(
        self, session: Session, batch: str, files: Sequence[SourceFile], fields: Sequence[str]
    ) -> None:
        self._session, self._batch, self._files, self._fields = session, batch, files, fields

    def __iter__(self) -> Iterator[Chunk]:
        return read_records(self._session, self._batch, self._files, self._fields)

    def keys(self, fields: Sequence[str]) -> tuple[list[int], list[str]]:
        """Each record's hash, and each one's file."""
        keys, files = [], []
        for record in self:
            keys.append(hash(record.text_of(fields)))
            files.append(record.file)
        return keys, files

    def at(self, indexes: Collection[int]) -> dict[int, Chunk]:
        return {index: record for index, record in enumerate(self) if index in indexes}


def _record_files(definition: Definition) -> dict[str, SourceFile]:
    return {file.name: file for file in definition.files if has_records(definition, file)}


def find_record_moves(
    session: Session, job: Job, last: Definition, last_settings: Settings, stored: Sequence[Correction]
) -> RecordMoves:
    """It reads no record unless a table has changed and a record has a correction."""
    old_files, new_files = _record_files(last), _record_files(job.definition)
    old_fields, new_fields = fields_by_stage(last_settings), fields_by_stage(job.settings)
    is_read_alike = list(old_fields.values()) == list(new_fields.values())
    gone = [file for name, file in old_files.items() if new_files.get(name) != file or not is_read_alike]
    come = [file for name, file in new_files.items() if old_files.get(name) != file or not is_read_alike]
    stored = [each for each in stored if job.stage_of(each) in new_fields]
    if not (come and stored):
        return RecordMoves()
    old_names, new_names = [*old_fields.values()][-1], [*new_fields.values()][-1]
    old, new = _Version(session, job.id, gone, old_names), _Version(session, job.id, come, new_names)
    by_key = {each.key: each for each in stored}
    corrected: dict[int, list[Correction]] = {}
    for index, record in enumerate(old):
        keys = ((source_id(record, fields), stage) for stage, fields in old_fields.items())
        if found := [by_key[key] for key in keys if key in by_key]:
            corrected[index] = found
    # Where the prompts now use other fields, a record is known by those that they used before too.
    shared = [name for name in new_names if name in old_names]
    links = _link(old, new, shared, corrected.keys())
    successors = new.at(set(links.values()))
    pairs = [(each, successors[links[at]]) for at in links for each in corrected[at]]
    pairs += _returned(stored, new, new_fields, job)
    moves = _moves_of(pairs, stored, new_fields, job)
    in_use = ids_in_use(session, job.id, job.definition, job.settings, {each.id for each in moves.superseded})
    return moves._replace(superseded=[each for each in moves.superseded if each.id not in in_use])


def _link(old: _Version, new: _Version, fields: Sequence[str], wanted: Collection[int]) -> dict[int, int]:
    """For each wanted old record: an equal new one, else the most similar, else the one in its very place."""
    (old_keys, old_files), (new_keys, new_files) = old.keys(fields), new.keys(fields)
    links = _link_equal(old_keys, new_keys)
    renamed = _renamed_files(old_files, new_files, links)
    free = sorted(set(range(len(new_keys))) - set(links.values()))
    gone = [at for at in wanted if at not in links]
    candidates = {at: _near(free, _expected_place(at, links)) for at in gone}
    olds, news = old.at(set(gone)), new.at({at for near in candidates.values() for at in near})
    grams = {at: trigrams(record.text_of(fields)) for at, record in news.items()}
    neighbours = links | {-1: -1, len(old_keys): len(new_keys)}  # the start and the end count as unchanged
    scored = []
    for at, near in candidates.items():
        own, place = trigrams(olds[at].text_of(fields)), _expected_place(at, links)
        for other in (each for each in near if new_files[each] == renamed.get(old_files[at], old_files[at])):
            score = similarity(own, grams[other])
            has_same_neighbours = (neighbours.get(at - 1), neighbours.get(at + 1)) == (other - 1, other + 1)
            if score >= LEAST_SIMILARITY or has_same_neighbours:
                scored.append((-score, abs(other - place), at, other))
    unused = set(free)
    for *_, at, other in sorted(scored):
        if at not in links and other in unused:
            links[at] = other
            unused.remove(other)
    return {at: links[at] for at in wanted if at in links}


def _link_equal(old: Sequence[int], new: Sequence[int]) -> dict[int, int]:
    """From each old index to a new one with the same key. Of several, one in the same place goes first."""
    links = {at: at for at, (one, other) in enumerate(zip(old, new, strict=False)) if one == other}
    free: dict[int, list[int]] = defaultdict(list)
    for at in reversed(range(len(new))):
        if at not in links:
            free[new[at]].append(at)
    return links | {at: free[key].pop() for at, key in enumerate(old) if at not in links and free.get(key)}


def _renamed_files(old: Sequence[str], new: Sequence[str], links: Mapping[int, int]) -> dict[str, str]:
    """Takes each record's file. A file that is gone has become the one that has half of its records."""
    sizes, present = Counter(old), set(new)
    shared = Counter((old[at], new[other]) for at, other in links.items() if old[at] not in present)
    return {name: other for (name, other), count in shared.items() if 2 * count >= sizes[name]}


def _expected_place(at: int, links: Mapping[int, int]) -> int:
    """As far behind the nearest unchanged record before it as it was."""
    before = next((each for each in range(at - 1, max(at - MOST_CANDIDATES, -1), -1) if each in links), None)
    return at if before is None else links[before] + at - before


def _near(indexes: Sequence[int], place: int) -> Sequence[int]:
    start = max(min(bisect_left(indexes, place) - MOST_CANDIDATES // 2, len(indexes) - MOST_CANDIDATES), 0)
    return indexes[start : start + MOST_CANDIDATES]


def _returned(
    stored: Sequence[Correction], new: _Version, fields: Mapping[str, Sequence[str]], job: Job
) -> Iterator[tuple[Correction, Chunk]]:
    """Corrections whose record is back as it was when they were made, after an edit and a deletion."""
    by_source = {(each.source_text, job.stage_of(each)): each for each in stored}
    for record in new:
        for stage, names in fields.items():
            if found := by_source.get((record.text_of(names), stage)):
                yield found, record


def _moves_of(
    pairs: Sequence[tuple[Correction, Chunk]],
    stored: Sequence[Correction],
    fields: Mapping[str, Sequence[str]],
    job: Job,
) -> RecordMoves:
    """A record that has a correction of its own keeps that one, and the other stays stored."""
    taken = {(each.id, job.stage_of(each)): each.text for each in stored}
    moved, superseded = {}, set()
    for each, record in pairs:
        stage = job.stage_of(each)
        place = source_id(record, fields[stage]), stage
        if place not in taken and record.text_of(fields[stage]):
            taken[place] = each.text
            moved[replace(each, id=place[0], file=record.file)] = each
        if place[0] != each.id and taken.get(place) == each.text:
            superseded.add(each)
    return RecordMoves(moved, list(superseded))


def ids_in_use(
    session: Session, batch: str, definition: Definition, settings: Settings, ids: Collection[str]
) -> set[str]:
    """Those of the hashes that some record of the batch has."""
    files = list(_record_files(definition).values())
    if not (ids and files):
        return set()
    fields = list(fields_by_stage(settings).values())
    records = read_records(session, batch, files, fields[-1])
    return {id_ for record in records for names in set(fields) if (id_ := source_id(record, names)) in ids}
