"""Adds outcomes up, for a file and for a batch."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence

from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.batches.outcomes import CORRECTED, FLAGGED, OK, PENDING, Outcome


class FileTally:
    def __init__(self) -> None:
        self.states: Counter[int] = Counter()
        self.answers: list[str] = []
        """For each step that a model's answer settled, that answer's key."""
        self.kept = 0
        self._output = hashlib.sha256()

    def add(self, outcome: Outcome) -> None:
        chunk, state = outcome.chunk, outcome.state
        self.states[state] += 1
        shown = [chunk.before, chunk.after, outcome.sources[-1].id, outcome.reason, str(state)]
        for leaf in outcome.leaves:
            for step in leaf.steps:
                shown += step.stage.name, step.result.text
                if step.task and step.state != PENDING:
                    self.answers.append(step.progress.attempt.key if step.progress else step.row.answer)
        if outcome.corrections:
            shown += (f"{each.start - chunk.start} {each.text}" for each in outcome.used_corrections)
            self.kept += state in (OK, CORRECTED) and any(each.kept for each in outcome.used_corrections)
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
        self.used_corrections: set[tuple[str, str]] = set()

    def add(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self.files[outcome.chunk.file].add(outcome)
            if outcome.corrections:
                self.used_corrections.update(each.key for each in outcome.used_corrections if not each.kept)

    def count(self, *states: int) -> int:
        return sum(file.states[state] for file in self.files.values() for state in states)

    @property
    def answered(self) -> int:
        return sum(len(file.answers) for file in self.files.values())

    def fill(self, report: pb.Batch | pb.PlanBatchResponse) -> None:
        report.ok, report.flagged, report.pending = (
            self.count(OK, CORRECTED),
            self.count(FLAGGED),
            self.count(PENDING),
        )
        report.chunks = report.ok + report.flagged + report.pending
