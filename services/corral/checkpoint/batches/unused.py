"""Warns of corrections that stand nowhere. They stay stored, and return with their paragraphs."""

from collections import Counter

from sqlmodel import Session

from corral.checkpoint.batches import corrections
from corral.checkpoint.batches.corrections import BY_HASH, CORRECTIONS, Correction
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.tally import Tally

_EXCERPT_CHARS = 200
_MOST_WARNINGS = 20


def unused_corrections(session: Session, job: Job, tally: Tally) -> list[str]:
    files = {file.name for file in job.definition.files}
    now_in = {each.key: name for name, of_file in job.relocated.items() for each in of_file}

    def is_unused(each: Correction) -> bool:
        if each.key in tally.used_corrections:
            return False
        if each.start == BY_HASH:  # only a tally of all files can tell
            return len(tally.files) == len(files)
        has_place = each.key in now_in or (
            each.length and each.file in files and each.file not in job.relocated
        )
        return not has_place or now_in.get(each.key, each.file) in tally.files

    stored = set(corrections.read_where(session, job.id, ~CORRECTIONS.c.kept)) - set(
        job.record_moves.superseded
    )
    unused = sorted(filter(is_unused, stored), key=lambda each: (each.created_at, each.id))
    in_gone_files = Counter(each.file for each in unused if each.file and each.file not in files)
    warnings = [
        f"A correction {f'in {each.file} ' * bool(each.file)}is unused: its source or stage is gone. "
        f"The source was {each.source_text[:_EXCERPT_CHARS]!r}, and it reads {each.text[:_EXCERPT_CHARS]!r}."
        for each in unused
        if each.file not in in_gone_files
    ]
    if (more := len(warnings) - _MOST_WARNINGS) > 0:
        warnings[:more] = [f"{more:,} older corrections are unused; `corral batch corrections` lists them."]
    if in_gone_files:
        names = ", ".join(list(in_gone_files)[:3]) + ", …" * (len(in_gone_files) > 3)
        warnings.append(
            f"Corrections are kept for files that have left the batch: {in_gone_files.total():,}, in {names}."
        )
    return warnings
