"""Adds outcomes up, for a file and for a batch."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence

from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.batches.memory import Place, corrections_besides
from corral.checkpoint.batches.survey import CORRECTED, FLAGGED, OK, PENDING, Outcome
from corral.common.database import Database

_EXCERPT_CHARS = 60
_MAX_WARNINGS = 20


class FileTally:
    def __init__(self) -> None:
        self.states: Counter[int] = Counter()
        self.answered = 0
        """Steps that a model's answer settled."""
        self._output = hashlib.sha256()

    def add(self, outcome: Outcome) -> None:
        chunk, last = outcome.chunk, outcome.last
        self.states[last.state] += 1
        shown = [chunk.before, chunk.after, last.source.id, last.reason, str(last.state)]
        for step in outcome.steps:
            shown += step.stage.name, step.text
            if step.task and step.state != PENDING:
                self.answered += 1
        self._output.update("\0".join(shown).encode())

    @property
    def pending(self) -> int:
        return self.states[PENDING]

    def summary(self, name: str) -> pb.FileSummary:
        ok, flagged = self.states[OK] + self.states[CORRECTED], self.states[FLAGGED]
        return pb.FileSummary(
            name=name, ok=ok, flagged=flagged, pending=self.pending, digest=self._output.hexdigest()[:32]
        )


class Tally:
    def __init__(self, files: Sequence[pb.SourceFile]) -> None:
        self.files = {file.name: FileTally() for file in files}
        self._corrections: set[Place] = set()

    def add(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self.files[outcome.chunk.file].add(outcome)
            self._corrections.update(outcome.corrections)

    def count(self, *states: int) -> int:
        return sum(file.states[state] for file in self.files.values() for state in states)

    @property
    def answered(self) -> int:
        return sum(file.answered for file in self.files.values())

    def fill(self, report: pb.Batch | pb.PlanBatchResponse) -> None:
        report.ok, report.flagged, report.pending = (
            self.count(OK, CORRECTED),
            self.count(FLAGGED),
            self.count(PENDING),
        )
        report.chunks = report.ok + report.flagged + report.pending

    async def lost_corrections(self, database: Database, batch: str) -> list[str]:
        """Only a tally of all files can tell."""
        lost = await database.read(corrections_besides, batch, self._corrections)
        warnings = [
            f"A correction in {row.stage} is unused, since its source ({row.source_text[:_EXCERPT_CHARS]!r}) "
            f"or stage is gone. It read: {row.text!r}"
            for row in lost[-_MAX_WARNINGS:]
        ]
        more = len(lost) - len(warnings)
        return warnings + ([f"{more} older corrections are unused too."] if more else [])
