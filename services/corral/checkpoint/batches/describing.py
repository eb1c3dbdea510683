"""A chunk as the API shows it."""

from collections.abc import Sequence

from sqlmodel import Session

from corral.api.batches.paragraphs import joined
from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.batches.chunks import Chunk
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.outcomes import Outcome
from corral.checkpoint.batches.statuses import StoredState


def summary(outcome: Outcome) -> pb.Chunk:
    chunk, stage = outcome.chunk, outcome.worst.stage.name
    return pb.Chunk(
        file=chunk.file, number=chunk.number, state=outcome.state, stage=stage, reason=outcome.reason
    )


def with_texts(
    session: Session, job: Job, outcomes: Sequence[Outcome], *, paragraphs: bool
) -> list[pb.Chunk]:
    unfinished = [each.chunk for each in outcomes if not each.worst.is_done]
    earlier = iter(_earlier_outputs(session, job, unfinished))
    described = []
    for outcome in outcomes:
        described.append(shown := summary(outcome))
        chunk, file = outcome.chunk, outcome.chunk.within
        shown.before, shown.after, shown.revision = chunk.before, chunk.after, outcome.revision
        shown.source, shown.output = chunk.text if file else outcome.sources[-1].text, outcome.output
        if file is None:
            shown.outputs.update(outcome.outputs)
        if not outcome.worst.is_done:
            shown.earlier_output = next(earlier)
        elif outcome.review_reasons:
            shown.earlier_output = _with_flagged_corrections(job, outcome)
        for piece in outcome.pieces(job.stages[-1]) if paragraphs and file else ():
            assert file
            shown.paragraphs.add(
                start=piece.start,
                source=piece.source,
                after=piece.after,
                continues=file.is_within_paragraph((piece.end, piece.end + len(piece.after))),
                state=piece.state,
                reason=piece.reason,
                output=piece.text,
            )
    return described


def _with_flagged_corrections(job: Job, outcome: Outcome) -> str:
    if outcome.chunk.within is None:
        return outcome.last.result.text
    return joined((each.source, each.text, each.after) for each in outcome.pieces(job.stages[-1]))


def _earlier_outputs(session: Session, job: Job, chunks: Sequence[Chunk]) -> list[str]:
    """What the status rows still have, whichever settings they were for."""
    ids = [job.sources(chunk)[-1].id for chunk in chunks]
    statuses, texts = StoredState(session, job.id, set(ids)).statuses, []
    for chunk, source in zip(chunks, ids, strict=True):
        rows = [statuses.get((source, stage.name)) for stage in job.stages]
        if any(row and row.split for row in rows) and (parts := chunk.smaller()):
            of_parts = zip(parts, _earlier_outputs(session, job, parts), strict=True)
            texts.append(joined((part.text, text, part.after) for part, text in of_parts).strip())
        else:
            texts.append(rows[-1].text if rows[-1] else "")
    return texts
