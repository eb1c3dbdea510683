"""Decides which corrections stand in a chunk, and which of them need a person's look."""

from collections.abc import Sequence
from itertools import pairwise

from sqlmodel import Session

from corral.api.batches.paragraphs import Span, common_start, context_around, without_spaces
from corral.api.batches.tags import without_tags
from corral.checkpoint.batches import corrections
from corral.checkpoint.batches.corrections import Correction
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.outcomes import Outcome
from corral.checkpoint.batches.stages import JobStage
from corral.common.database import storable

_QUOTED_CHARS, _CONTEXT_CHARS = 200, 60


def apply_corrections(session: Session, job: Job, outcomes: Sequence[Outcome]) -> None:
    hashes = {source.id for each in outcomes if each.chunk.within is None for source in each.sources}
    of_records = {
        (each.id, job.stage_of(each)): each
        for each in (*corrections.with_ids(session, job.id, hashes), *job.record_moves.moved)
    }
    for outcome in outcomes:
        found = outcome.chunk.corrections
        if of_records and outcome.chunk.within is None:
            places = ((outcome.sources[stage.index].id, stage.name) for stage in job.stages)
            found = [of_records[place] for place in places if place in of_records]
        for stage in job.stages if found else ():
            if standing := _standing([each for each in found if job.stage_of(each) == stage.name]):
                outcome.corrections[stage.name] = standing
        if found:
            outcome.review_reasons = {
                each: why for each in _visible(outcome, job) if (why := _review_reason(job, outcome, each))
            }


def _standing(of_stage: Sequence[Correction]) -> list[Correction]:
    """A person's text goes before kept text."""
    own = [each for each in of_stage if not each.kept]
    return [
        each for each in of_stage if not each.kept or not any(o.overlaps(each.start, each.end) for o in own)
    ]


def _visible(outcome: Outcome, job: Job) -> list[Correction]:
    """A person's corrections, but for those of earlier stages whose text has been corrected or kept since."""
    final = outcome.corrections.get(job.stages[-1].name, [])
    return [
        each
        for each in outcome.used_corrections
        if not each.kept and (each in final or not any(last.overlaps(each.start, each.end) for last in final))
    ]


def present_source(job: Job, outcome: Outcome, correction: Correction) -> str:
    """The text that a correction stands for now. Its `source_text` is what it was made for."""
    if file := outcome.chunk.within:
        return file.text[correction.start : correction.end]
    return outcome.sources[job.stage_named(job.stage_of(correction)).index].text


def _review_reason(job: Job, outcome: Outcome, correction: Correction) -> str:
    old, new, why = correction.source_text, present_source(job, outcome, correction), ""
    if without_spaces(storable(old)) != without_spaces(storable(new)):
        same = common_start(old, new)
        skipped = same - len(context_around(old, same, same, _CONTEXT_CHARS)[0])
        why = f"its source was {_quoted(old, skipped)} and is now {_quoted(new, skipped)}"
    elif job.old_targets.by_source:
        terms = job.glossary.find(without_tags(correction.source_text))
        why = job.old_targets.problem(correction, terms, job.definition.glossary)
    return why and f"correction: {why}; it reads {_quoted(correction.text)}"


def _quoted(text: str, skipped: int = 0) -> str:
    shown = " ".join(text[skipped : skipped + _QUOTED_CHARS].split())
    return f"“{'…' * bool(skipped)}{shown}{'…' * (len(text) > skipped + _QUOTED_CHARS)}”"


def is_covered(outcome: Outcome, stage: JobStage) -> bool:
    """Whether corrections stand for all that the model would write at this stage."""
    standing = outcome.corrections.get(stage.name)
    if not standing or outcome.layout is None:
        return bool(standing)
    paragraphs = (each for each in outcome.layout.paragraphs if each.shown)
    return all(any(c.overlaps(each.start, each.end) for c in standing) for each in paragraphs)


def gaps_around_spans(outcome: Outcome, stages: Sequence[JobStage]) -> list[Span]:
    """Where to cut a chunk that has a correction which cannot be put into a stage's answer.

    One text for several paragraphs cannot be numbered for a later stage, and JSON has no paragraphs at all.
    """
    assert outcome.layout
    paragraphs = outcome.layout.paragraphs
    if is_covered(outcome, stages[-1]):
        return []
    edges: set[int] = set()
    for stage in (each for each in stages if not is_covered(outcome, each)):
        for correction in outcome.corrections.get(stage.name, ()):
            is_span = sum(correction.overlaps(each.start, each.end) for each in paragraphs) > 1
            if stage.schema or (is_span and stage is not stages[-1]):
                edges |= {correction.start, correction.end}
    gaps = ((left.end, right.start) for left, right in pairwise(paragraphs))
    free = (
        gap for gap in gaps if not any(each.start < gap[0] < each.end for each in outcome.chunk.corrections)
    )
    return [gap for gap in free if edges.intersection(gap)]
