"""How plans, runs and chunks are told in a terminal."""

from collections.abc import Iterator
from datetime import timedelta
from textwrap import indent

from corral.api.rest.batches import Batch, ChunkTrace, Counts, Plan, StageTrace
from corral.cli.output import local_time

ALL_GOOD, FAILED, SOME_FLAGGED, UNFINISHED = 0, 1, 3, 4
"""Exit codes. 2 is a mistake on the command line."""


def exit_code(counts: Counts, last_run: Batch | None) -> int:
    if counts.pending:
        return FAILED if last_run and last_run.state == "failed" else UNFINISHED
    return SOME_FLAGGED if counts.flagged else ALL_GOOD


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def standing(of: Plan | Batch) -> str:
    states = f"{of.ok:,} ok, {of.flagged:,} flagged, {of.pending:,} pending"
    return f"{of.name}: {counted(of.chunks, 'chunk')}; {states}."


def run_lines(run: Batch, files_written: int) -> Iterator[str]:
    yield standing(run)
    yield f"Made {counted(run.calls, 'call')}, and wrote {counted(files_written, 'file')}."


def plan_lines(plan: Plan) -> Iterator[str]:
    yield standing(plan)
    if not plan.calls:
        yield "A run would make no call."
        return
    expected = f", {plan.calls_expected:,} with the later stages" * (plan.calls_expected > plan.calls)
    yield f"A run makes {counted(plan.calls, 'call')}{expected}, and at most {plan.calls_max:,}."
    time = "; no time is known until the model has answered once"
    if plan.seconds is not None:
        time = f", in about {timedelta(seconds=max(round(plan.seconds), 1))}"
    yield f"About {plan.prompt_tokens:,} tokens in and {plan.output_tokens:,} out{time}."
    yield from (f"  {counted(cause.chunks, 'chunk')}: {cause.why}" for cause in plan.causes)


def status_lines(plan: Plan) -> Iterator[str]:
    yield standing(plan)
    if run := plan.last_run:
        yield f"Last run: {run.state}, {local_time(run.updated_at)}. {run.error}".strip()
    yield from (f"  {chunk.file}:{chunk.number}  {chunk.stage}  {chunk.reason}" for chunk in plan.flags)
    if more := plan.flagged - len(plan.flags):
        yield f"  and {more:,} more"


def trace_lines(trace: ChunkTrace) -> Iterator[str]:
    yield f"{trace.chunk.file}:{trace.chunk.number} is {trace.chunk.state}."
    for stage in trace.stages:
        yield f"\nStage {stage.name}: {stage.state}"
        for title, text in _sections(stage):
            yield f"  {title}\n{indent(text, '    ')}"


def _sections(stage: StageTrace) -> Iterator[tuple[str, str]]:
    yield from ((f"{message['role']}:", message["content"]) for message in stage.messages or ())
    for each in stage.attempts:
        verdict = "accepted" if each.accepted else each.verdict or "passes, but is not used"
        made = f"{each.model} ({each.digest[:12]}) on {each.placement.host or 'no host'}"
        made += f", {local_time(each.created_at)}"
        cost = f"{each.usage.output_tokens} tokens in {each.usage.host_seconds:.1f} s"
        yield f"attempt {each.number}: {verdict}\n  by {made}, {cost}, key {each.key[:12]}", each.text
    if stage.corrected_at:
        yield f"corrected {local_time(stage.corrected_at)}:", stage.output
