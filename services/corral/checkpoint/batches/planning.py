"""What a run would cost, and why."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from sqlmodel import Session

from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.answers import ANSWERS
from corral.checkpoint.batches.causes import Causes
from corral.checkpoint.batches.chunks import Chunk, read_chunks
from corral.checkpoint.batches.describing import summary
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.models import slots_by_model
from corral.checkpoint.batches.outcomes import CORRECTED, FLAGGED, PENDING, Outcome
from corral.checkpoint.batches.overlay import is_covered
from corral.checkpoint.batches.preparing import Prepared
from corral.checkpoint.batches.runs import last_run
from corral.checkpoint.batches.stages import JobStage, source_id
from corral.checkpoint.batches.statuses import read_snapshots
from corral.checkpoint.batches.stored_batches import as_it_last_ran
from corral.checkpoint.batches.survey import survey_files
from corral.checkpoint.batches.tally import Tally
from corral.checkpoint.batches.unused import unused_corrections
from corral.checkpoint.keys import fingerprint
from corral.common.database import Database
from corral.common.peers import Peers
from corral.text.chunking import line_gaps, sentence_gaps

_MAX_ADDRESSES = 100
_MAX_FLAGS = 1000
_MAX_CAUSES = 20
_BYTES_PER_TOKEN = 4
_RECENT_ANSWERS = 200
_READ_TOKENS_PER_WRITTEN = 20  # hosts report one time for both, and reading is this much faster or so


@dataclass(frozen=True)
class ModelSpeed:
    """How a model has lately answered this team."""

    output_per_prompt_token: float
    seconds_per_token: float


def read_speed(session: Session, team: str, model: str) -> ModelSpeed | None:
    answer = ANSWERS.c
    query = sa.select(answer.prompt_tokens, answer.output_tokens, answer.host_seconds).where(
        answer.team == team, answer.model == model, answer.salt == "", answer.output_tokens > 0
    )
    rows = session.connection().execute(query.order_by(answer.created_at.desc()).limit(_RECENT_ANSWERS)).all()
    if not rows:
        return None
    prompt, output, seconds = (sum(column) for column in zip(*rows, strict=True))
    return ModelSpeed(output / max(prompt, 1), seconds / _work(prompt, output))


def _work(prompt_tokens: float, output_tokens: float) -> float:
    return output_tokens + prompt_tokens / _READ_TOKENS_PER_WRITTEN


@dataclass
class _ExpectedCalls:
    """The expected calls of one stage."""

    calls: int = 0
    prompt_bytes: int = 0
    source_bytes: int = 0


class Planner:
    def __init__(self, job: Job, files: Sequence[pb.SourceFile], causes: Causes) -> None:
        self._job, self._causes = job, causes
        self.tally = Tally(files)
        self.flagged: list[Outcome] = []
        self._plan = pb.PlanBatchResponse(name=job.name, snapshot=job.snapshot)
        self._why: Counter[str] = Counter()
        self._faults: dict[str, list[str]] = defaultdict(list)
        self._expected = {stage: _ExpectedCalls() for stage in job.stages}
        self._keys: set[str] = set()
        self._seen: set[str] = set()

    def add(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self.tally.add([outcome])
            if (state := outcome.state) == PENDING:
                self._add_pending(outcome)
            elif state == FLAGGED and len(self.flagged) < _MAX_FLAGS:
                self.flagged.append(outcome)

    def _add_pending(self, outcome: Outcome) -> None:
        leaves = [leaf for leaf in outcome.leaves if leaf.last.state == PENDING]
        causes = (cause for leaf in leaves for cause in self._causes.of(leaf, is_part=leaf is not outcome))
        for why, is_fault in dict.fromkeys(causes):
            self._why[why] += 1
            if is_fault and len(self._faults[why]) < _MAX_ADDRESSES:
                self._faults[why].append(outcome.chunk.address)
        for leaf in leaves:
            self._add_calls(leaf)

    def _add_calls(self, outcome: Outcome) -> None:
        step, stages = outcome.last, self._job.stages
        assert step.task and step.progress
        source_bytes, key = len(step.source.text.encode()), step.progress.attempt.key
        if _is_new(key, self._keys):
            self._expect(
                step.stage, sum(len(message.text.encode()) for message in step.task.messages), source_bytes
            )
        else:
            self._plan.reused += 1
        own = (*self._job.context(outcome.chunk).values(), *(each.text for each in outcome.used_corrections))
        if not _is_new(fingerprint(key, outcome.sources[-1].id, *own), self._seen):
            return
        self._plan.calls_max += step.progress.calls_left
        if outcome.needs_structure:
            self._plan.calls_max += _most_parts(outcome.chunk) * sum(map(_most_calls, stages))
        for later in stages[step.stage.index + 1 :]:
            if not is_covered(outcome, later):
                self._plan.calls_max += _most_calls(later)
                inputs = len(later.prompts.names("field")) + len(later.prompts.names("stage"))
                fixed = len(later.settings.prompt) + len(later.settings.system)
                self._expect(later, fixed + inputs * source_bytes, source_bytes)

    def _expect(self, stage: JobStage, prompt_bytes: int, source_bytes: int) -> None:
        expected = self._expected[stage]
        expected.calls += 1
        expected.prompt_bytes += prompt_bytes
        expected.source_bytes += source_bytes

    def finish(self, speeds: dict[str, ModelSpeed | None], slots: dict[str, int]) -> pb.PlanBatchResponse:
        """Both are by the name of a stage's model."""
        plan = self._plan
        self.tally.fill(plan)
        plan.corrected, plan.calls = self.tally.count(CORRECTED), len(self._keys)
        plan.reused += self.tally.answered
        plan.kept = sum(file.kept for file in self.tally.files.values())
        plan.kept_files.extend(name for name, file in self.tally.files.items() if file.kept)
        plan.causes.extend(
            pb.Cause(why=why, chunks=count, addresses=self._faults[why])
            for why, count in self._why.most_common(_MAX_CAUSES)
        )
        if (others := len(self._why) - _MAX_CAUSES) > 0:
            rest = self._why.total() - sum(cause.chunks for cause in plan.causes)
            plan.causes.add(why=f"{others} other changes", chunks=rest)
        times = [
            self._estimate(expected, speeds[stage.models[0].model], slots[stage.models[0].model])
            for stage, expected in self._expected.items()
            if expected.calls
        ]
        if None not in times:
            plan.seconds = sum(filter(None, times))
        return plan

    def _estimate(self, expected: _ExpectedCalls, speed: ModelSpeed | None, slots: int) -> float | None:
        prompt = expected.prompt_bytes / _BYTES_PER_TOKEN
        output = prompt * speed.output_per_prompt_token if speed else expected.source_bytes / _BYTES_PER_TOKEN
        self._plan.calls_expected += expected.calls
        self._plan.prompt_tokens += round(prompt)
        self._plan.output_tokens += round(output)
        return _work(prompt, output) * speed.seconds_per_token / min(slots, expected.calls) if speed else None


def _is_new(item: str, seen: set[str]) -> bool:
    known = len(seen)
    seen.add(item)
    return len(seen) > known


def _most_calls(stage: JobStage) -> int:
    return (1 if stage.models[0].is_greedy else stage.settings.attempts) + len(stage.models) - 1


def _most_parts(chunk: Chunk) -> int:
    """A bound on the smaller chunks that it could be done in. Each cut gives at least two."""
    return 2 * (len(sentence_gaps(chunk.text)) + len(line_gaps(chunk.text)))


async def plan(
    database: Database, peers: Peers, prepared: Prepared, only: Sequence[str]
) -> pb.PlanBatchResponse:
    job, files = prepared.job, prepared.job.files_like(only)
    planner = Planner(job, files, Causes(job, prepared.last, await database.read(read_snapshots, job.id)))
    async for outcomes in survey_files(database, job, files):
        planner.add(outcomes)
    models = [stage.models[0].model for stage in job.stages]
    speeds = {model: await database.read(read_speed, job.team, model) for model in models}
    response = planner.finish(speeds, await slots_by_model(peers, models))
    response.flags.extend(await _as_last_numbered(database, prepared, planner.flagged))
    response.warnings.extend(prepared.warnings + await database.read(unused_corrections, job, planner.tally))
    if last := await database.read(last_run, job.id):
        last.ClearField("files")
        response.last_run.CopyFrom(last)
    return response


async def _as_last_numbered(
    database: Database, prepared: Prepared, outcomes: Sequence[Outcome]
) -> list[pb.Chunk]:
    """With the numbers that a re-roll or a correction takes."""
    flags, job, last = [summary(each) for each in outcomes], prepared.job, prepared.last
    if last is None or not flags:
        return flags
    names, is_cut_alike = {flag.file for flag in flags}, last.settings.chunk == job.settings.chunk
    files = {file.name: file for file in job.definition.files}
    changed = [
        f for f in last.definition.files if f.name in names and not (is_cut_alike and f == files[f.name])
    ]
    if not changed or (old_job := await as_it_last_ran(database, job.id)) is None:
        return flags
    numbers: dict[Hashable, list[int]] = {
        key: [] for each in outcomes for key in _identities(each.chunk, _stored_ids(each, job))
    }
    async for chunks in read_chunks(database, old_job, changed):
        for chunk in chunks:
            for key in numbers.keys() & _identities(chunk, _correction_ids(chunk, old_job)):
                numbers[key].append(chunk.number)
    changed_names = {file.name for file in changed}
    for flag, outcome in zip(flags, outcomes, strict=True):
        if flag.file in changed_names:
            keys = _identities(outcome.chunk, _stored_ids(outcome, job))
            found = next(filter(None, (numbers[key] for key in keys)), [0])
            flag.number = min((abs(number - flag.number), number) for number in found)[1]
    return flags


def _identities(chunk: Chunk, correction_ids: Iterable[str]) -> list[Hashable]:
    """Its text, and else the corrections in it, tell which chunk it was."""
    return [(chunk.file, *chunk.fields.values()), *correction_ids]


def _stored_ids(outcome: Outcome, job: Job) -> list[str]:
    """The ids under which a chunk's corrections are stored, until a run moves those of edited records."""
    return [job.record_moves.moved.get(each, each).id for each in outcome.used_corrections if not each.kept]


def _correction_ids(chunk: Chunk, job: Job) -> list[str]:
    """Those that a chunk of the last run has, or for a record could have."""
    if chunk.within:
        return [each.id for each in chunk.corrections]
    return [source_id(chunk, stage.fields) for stage in job.stages]
