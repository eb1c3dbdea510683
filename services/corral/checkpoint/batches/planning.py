"""What a run would cost, and why."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from sqlmodel import Session

from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.answers import ANSWERS
from corral.checkpoint.batches.causes import Causes
from corral.checkpoint.batches.job import Job, JobStage
from corral.checkpoint.batches.jobs import Prepared
from corral.checkpoint.batches.memory import read_snapshots
from corral.checkpoint.batches.runs import last_run
from corral.checkpoint.batches.survey import CORRECTED, FLAGGED, PENDING, Outcome, describe, survey_files
from corral.checkpoint.batches.tally import Tally
from corral.checkpoint.batches.wires import slots_by_model
from corral.common.database import Database
from corral.common.peers import Peers

_MAX_FLAGS = 1000
_MAX_CAUSES = 20
_BYTES_PER_TOKEN = 4
_RECENT_ANSWERS = 200
_READ_TOKENS_PER_WRITTEN = 20  # hosts report one time for both, and reading is this much faster or so


@dataclass(frozen=True)
class Pace:
    """How a model has lately answered this team."""

    output_per_prompt_token: float
    seconds_per_token: float


def read_pace(session: Session, team: str, model: str) -> Pace | None:
    answer = ANSWERS.c
    query = sa.select(answer.prompt_tokens, answer.output_tokens, answer.host_seconds).where(
        answer.team == team, answer.model == model, answer.salt == "", answer.output_tokens > 0
    )
    rows = session.connection().execute(query.order_by(answer.created_at.desc()).limit(_RECENT_ANSWERS)).all()
    if not rows:
        return None
    prompt, output, seconds = (sum(column) for column in zip(*rows, strict=True))
    return Pace(output / max(prompt, 1), seconds / _work(prompt, output))


def _work(prompt_tokens: float, output_tokens: float) -> float:
    return output_tokens + prompt_tokens / _READ_TOKENS_PER_WRITTEN


@dataclass
class _Load:
    """The expected calls of one stage."""

    calls: int = 0
    prompt_bytes: int = 0
    source_bytes: int = 0


class Planner:
    def __init__(self, job: Job, files: Sequence[pb.SourceFile], causes: Causes) -> None:
        self._job, self._causes = job, causes
        self.tally = Tally(files)
        self._plan = pb.PlanBatchResponse(name=job.name, snapshot=job.snapshot)
        self._why: Counter[str] = Counter()
        self._loads = {stage: _Load() for stage in job.stages}
        self._keys: set[str] = set()
        self._sources: set[str] = set()

    def add(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self.tally.add([outcome])
            if outcome.last.state == PENDING:
                self._add_pending(outcome)
            elif outcome.last.state == FLAGGED and len(self._plan.flags) < _MAX_FLAGS:
                self._plan.flags.append(describe(outcome, text=False))

    def _add_pending(self, outcome: Outcome) -> None:
        step, stages = outcome.last, self._job.stages
        assert step.task and step.climb
        self._why.update(self._causes.of(step))
        source_bytes = len(step.source.text.encode())
        if _is_new(step.climb.reach.rung.key, self._keys):
            prompt_bytes = sum(len(message["content"].encode()) for message in step.task.messages)
            self._expect(step.stage, prompt_bytes, source_bytes)
        else:
            self._plan.reused += 1
        if not _is_new(outcome.sources[-1].id, self._sources):
            return
        self._plan.calls_max += step.climb.reach.calls_left
        corrected = {stage for _, stage in outcome.corrections}
        for later in stages[stages.index(step.stage) + 1 :]:
            if later.name not in corrected:
                self._plan.calls_max += _most_calls(later)
                inputs = len(later.prompts.names("field")) + len(later.prompts.names("stage"))
                fixed = len(later.settings.prompt) + len(later.settings.system)
                self._expect(later, fixed + inputs * source_bytes, source_bytes)

    def _expect(self, stage: JobStage, prompt_bytes: int, source_bytes: int) -> None:
        load = self._loads[stage]
        load.calls += 1
        load.prompt_bytes += prompt_bytes
        load.source_bytes += source_bytes

    def finish(self, paces: dict[str, Pace | None], slots: dict[str, int]) -> pb.PlanBatchResponse:
        """Both are by the name of a stage's model."""
        plan = self._plan
        self.tally.fill(plan)
        plan.corrected, plan.calls = self.tally.count(CORRECTED), len(self._keys)
        plan.reused += self.tally.answered
        plan.causes.extend(
            pb.Cause(why=why, chunks=count) for why, count in self._why.most_common(_MAX_CAUSES)
        )
        if (others := len(self._why) - _MAX_CAUSES) > 0:
            rest = self._why.total() - sum(cause.chunks for cause in plan.causes)
            plan.causes.add(why=f"{others} other changes", chunks=rest)
        times = [
            self._estimate(load, paces[stage.wires[0].model], slots[stage.wires[0].model])
            for stage, load in self._loads.items()
            if load.calls
        ]
        if None not in times:
            plan.seconds = sum(filter(None, times))
        return plan

    def _estimate(self, load: _Load, pace: Pace | None, slots: int) -> float | None:
        prompt = load.prompt_bytes / _BYTES_PER_TOKEN
        output = prompt * pace.output_per_prompt_token if pace else load.source_bytes / _BYTES_PER_TOKEN
        self._plan.calls_expected += load.calls
        self._plan.prompt_tokens += round(prompt)
        self._plan.output_tokens += round(output)
        return _work(prompt, output) * pace.seconds_per_token / min(slots, load.calls) if pace else None


def _is_new(item: str, seen: set[str]) -> bool:
    known = len(seen)
    seen.add(item)
    return len(seen) > known


def _most_calls(stage: JobStage) -> int:
    return (1 if stage.wires[0].is_greedy else stage.settings.attempts) + len(stage.wires) - 1


async def plan(
    database: Database, peers: Peers, prepared: Prepared, only: Sequence[str]
) -> pb.PlanBatchResponse:
    job, files = prepared.job, prepared.job.files_like(only)
    planner = Planner(
        job, files, Causes(job, prepared.last_settings, await database.read(read_snapshots, job.id))
    )
    async for outcomes in survey_files(database, job, files):
        planner.add(outcomes)
    models = [stage.wires[0].model for stage in job.stages]
    paces = {model: await database.read(read_pace, job.team, model) for model in models}
    response = planner.finish(paces, await slots_by_model(peers, models))
    response.warnings.extend(prepared.warnings)
    if not only:
        response.warnings.extend(await planner.tally.lost_corrections(database, job.id))
    if last := await database.read(last_run, job.id):
        last.ClearField("files")
        response.last_run.CopyFrom(last)
    return response
