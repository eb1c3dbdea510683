"""Where a chunk stands: at each stage, in each of its parts, and paragraph by paragraph."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from corral.api.batches.paragraphs import joined
from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.batches.attempts import Attempt, Attempts, Progress
from corral.checkpoint.batches.chunks import Chunk
from corral.checkpoint.batches.corrections import Correction
from corral.checkpoint.batches.layout import Layout
from corral.checkpoint.batches.marks import StructureError
from corral.checkpoint.batches.stages import JobStage, Source, StageText, Task
from corral.checkpoint.batches.statuses import Place
from corral.checkpoint.keys import fingerprint

State: TypeAlias = pb.ChunkState.ValueType
PENDING, OK = pb.CHUNK_STATE_PENDING, pb.CHUNK_STATE_OK
FLAGGED, CORRECTED = pb.CHUNK_STATE_FLAGGED, pb.CHUNK_STATE_CORRECTED

_NO_TEXT = StageText("")


@dataclass(slots=True)
class Step:
    """One stage of one chunk. It is `CORRECTED` if corrections or kept text leave the model nothing to do."""

    stage: JobStage
    source: Source
    state: State = PENDING
    reason: str = ""
    answer: StageText = _NO_TEXT
    """The model's text."""
    result: StageText = _NO_TEXT
    """With the corrections in it."""
    task: Task | None = None
    """Nothing for a step that needs no model."""
    row: Any = None
    """Its status row, trusted or not."""
    attempts: Attempts | None = None
    """Only if the status row was not trusted, so that the stored answers were judged."""
    unmarked: Attempts | None = None
    """Those of the same request without marks. They are never paid for, but an answer that fits is used."""
    progress: Progress | None = None
    is_split: bool = False

    @property
    def place(self) -> Place:
        return self.source.id, self.stage.name

    @property
    def is_done(self) -> bool:
        return self.state in (OK, CORRECTED)


class Piece(NamedTuple):
    """A paragraph as it is shown, or several that one text stands for."""

    start: int
    source: str
    after: str
    text: str
    state: State
    reason: str = ""
    correction: Correction | None = None

    @property
    def end(self) -> int:
        return self.start + len(self.source)


@dataclass(slots=True)
class Outcome:
    chunk: Chunk
    sources: list[Source]
    steps: list[Step] = field(default_factory=list)
    """Up to the first that is flagged, pending or split."""
    parts: list["Outcome"] = field(default_factory=list)
    """The smaller chunks that it is done in, if it is."""
    corrections: dict[str, list[Correction]] = field(default_factory=dict)
    """By stage, in order. Kept text is among them."""
    review_reasons: dict[Correction, str] = field(default_factory=dict)
    """Why a correction needs a person's look."""
    layout: Layout | None = None
    """Only if it needs structure, or has corrections."""
    needs_structure: bool = False

    @property
    def last(self) -> Step:
        return self.steps[-1]

    @property
    def leaves(self) -> list["Outcome"]:
        return [leaf for part in self.parts for leaf in part.leaves] if self.parts else [self]

    def walk(self) -> Iterator["Outcome"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def wanted(self) -> list[Attempt]:
        """The calls that a pending chunk needs next."""
        steps = (leaf.last for leaf in self.leaves)
        return [step.progress.attempt for step in steps if step.progress and step.state == PENDING]

    @property
    def worst(self) -> Step:
        """The last step of its first pending part, else of its first flagged one."""
        if not self.parts:
            return self.last
        return min(
            (leaf.last for leaf in self.leaves), key=lambda s: (s.state != PENDING, s.state != FLAGGED)
        )

    @property
    def state(self) -> State:
        if not (step := self.worst).is_done:
            return step.state
        if not self.corrections:
            return OK
        if self.review_reasons:
            return FLAGGED
        return OK if all(each.kept for each in self.corrections.get(step.stage.name, ())) else CORRECTED

    @property
    def reason(self) -> str:
        step = self.worst
        return next(iter(self.review_reasons.values()), "") if step.is_done else step.reason

    @property
    def used_corrections(self) -> Iterator[Correction]:
        return (each for of_stage in self.corrections.values() for each in of_stage)

    @property
    def output(self) -> str:
        """Empty while it is flagged or pending."""
        if self.state not in (OK, CORRECTED):
            return ""
        if self.parts:
            return joined((part.chunk.text, part.output, part.chunk.after) for part in self.parts)
        return self.last.result.text

    @property
    def outputs(self) -> dict[str, str]:
        return {step.stage.name: step.result.text for step in self.steps if step.is_done}

    @property
    def revision(self) -> str:
        texts = (step.result.text for leaf in self.leaves for step in leaf.steps)
        return fingerprint(self.sources[-1].id, *texts, *(each.text for each in self.used_corrections))[:16]

    def pieces(self, last_stage: JobStage) -> list[Piece]:
        """Of a chunk of text, as the output has it."""
        pieces = [piece for leaf in self.leaves for piece in leaf.pieces_at(last_stage)]
        for index, piece in enumerate(pieces):
            review_reasons = (
                why for each, why in self.review_reasons.items() if each.overlaps(piece.start, piece.end)
            )
            if piece.state in (OK, CORRECTED) and (doubt := next(review_reasons, "")):
                pieces[index] = piece._replace(state=FLAGGED, reason=doubt)
        return pieces

    def pieces_at(self, stage: JobStage) -> list[Piece]:
        """Of a chunk of text that has no parts. `stage` is its last step's, or a later one."""
        chunk, step, corrections = self.chunk, self.last, self.corrections.get(stage.name, [])
        assert chunk.within
        layout, texts = self.layout or Layout(chunk), step.answer.paragraphs
        is_free = step.task is not None and step.task.structure is None and not corrections
        if is_free and (step.state != OK or (texts := _matched(layout, step.answer.text)) is None):
            return [Piece(chunk.start, chunk.text, chunk.after, step.answer.text, step.state, step.reason)]
        pieces: list[Piece] = []
        for index, each in enumerate(layout.paragraphs):
            correction = next((c for c in corrections if c.overlaps(each.start, each.end)), None)
            if correction and pieces and pieces[-1].correction is correction:
                pieces[-1] = pieces[-1]._replace(
                    source=chunk.within.text[pieces[-1].start : each.end], after=each.after
                )
            elif correction:
                state = OK if correction.kept else CORRECTED
                pieces.append(
                    Piece(each.start, each.source, each.after, correction.text, state, "", correction)
                )
            elif each.shown:
                text = texts[index] if texts else ""
                pieces.append(Piece(each.start, each.source, each.after, text, step.state, step.reason))
            else:
                pieces.append(
                    Piece(each.start, each.source, each.after, texts[index] if texts else each.source, OK)
                )
        return pieces


def _matched(layout: Layout, answer: str) -> list[str] | None:
    """An answer that was free to have any shape, in paragraphs if it has the source's."""
    try:
        texts = layout.read_plain(answer)
    except StructureError:
        return None
    return texts if answer.split() == " ".join(texts).split() else None
