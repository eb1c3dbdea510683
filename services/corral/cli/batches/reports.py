"""How plans, runs and chunks are told in a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from textwrap import indent

from corral.api.rest.batches import (
    Batch,
    Chunk,
    ChunkTrace,
    Counts,
    ImportedCorrections,
    Plan,
    Renamed,
    StageTrace,
)
from corral.cli.output import local_time

ALL_GOOD, FAILED, SOME_FLAGGED, UNFINISHED = 0, 1, 3, 4
"""Exit codes. 2 is a mistake on the command line."""


def exit_code(counts: Counts, last_run: Batch | None) -> int:
    if counts.pending:
        return FAILED if last_run and last_run.state == "failed" else UNFINISHED
    return SOME_FLAGGED if counts.flagged else ALL_GOOD


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def some_of(names: Sequence[object], most: int = 10) -> str:
    return ", ".join(map(str, names[:most])) + f" and {len(names) - most:,} more" * (len(names) > most)


def totals_line(of: Plan | Batch) -> str:
    states = f"{of.ok:,} ok, {of.flagged:,} flagged, {of.pending:,} pending"
    return f"{of.name}: {counted(of.chunks, 'chunk')}; {states}."


def run_lines(run: Batch, files_written: int) -> Iterator[str]:
    yield totals_line(run)
    yield f"Made {counted(run.calls, 'call')}, and wrote {counted(files_written, 'file')}."


def plan_lines(plan: Plan) -> Iterator[str]:
    yield totals_line(plan)
    if plan.kept:
        yield f"Kept as they are: {counted(plan.kept, 'chunk')}, in {some_of(plan.kept_files)}."
    if not plan.calls:
        yield "A run would make no call."
        return
    expected = f", {plan.calls_expected:,} with the later stages" * (plan.calls_expected > plan.calls)
    yield f"A run makes {counted(plan.calls, 'call')}{expected}, and at most {plan.calls_max:,}."
    time = "; no time is known until the model has answered once"
    if plan.seconds is not None:
        time = f", in about {timedelta(seconds=max(round(plan.seconds), 1))}"
    yield f"About {plan.prompt_tokens:,} tokens in and {plan.output_tokens:,} out{time}."
    for cause in plan.causes:
        yield f"  {counted(cause.chunks, 'chunk')}: {cause.why}"
        if cause.addresses:
            yield f"    {', '.join(cause.addresses)}{', …' * (cause.chunks > len(cause.addresses))}"


def status_lines(plan: Plan) -> Iterator[str]:
    yield totals_line(plan)
    if run := plan.last_run:
        yield f"Last run: {run.state}, {local_time(run.updated_at)}. {run.error}".strip()
    for chunk in plan.flags:
        address = f"{chunk.file}:{chunk.number}" if chunk.number else f"{chunk.file} (new since the last run)"
        yield f"  {address}  {chunk.stage}  {chunk.reason}"
    if more := plan.flagged - len(plan.flags):
        yield f"  and {more:,} more"


def correction_lines(chunk: Chunk, paragraph: int) -> Iterator[str]:
    address, rest = f"{chunk.file}:{chunk.number}", ""
    source, state = chunk.source, chunk.state
    if 0 < paragraph <= len(chunk.paragraphs):
        source, state = chunk.paragraphs[paragraph - 1].source, chunk.paragraphs[paragraph - 1].state
        address = f"Paragraph {paragraph} of {address}"
        if chunk.state in ("flagged", "pending") and state != chunk.state:
            rest = f", and the rest of its chunk is still {chunk.state}"
    yield f"{address} is {state}{rest}. The next run writes it. Its source is:"
    yield indent(source, "  ")
    if chunk.twins:
        twins = some_of([f"{each.file}:{each.number}" for each in chunk.twins])
        yield (
            f"The same source stands at {twins}, and was changed there too."
            + " `--here` leaves those." * bool(chunk.paragraphs)
        )


def imported_line(result: ImportedCorrections) -> str:
    refused = "".join(
        f" {count:,} not, since {why}." for why, count in Counter(e.reason for e in result.refused).items()
    )
    return f"Imported {counted(result.added, 'correction')}; {result.present:,} were there already.{refused}"


def renaming_lines(renamed: Renamed, new: str) -> Iterator[str]:
    yield from (f"{each.file}:{each.number}  {each.old}  →  {each.new}" for each in renamed.changes)
    places = f"{counted(renamed.places, 'place')} in {counted(renamed.chunks, 'chunk')}"
    yield f"{renamed.source} = {renamed.old} becomes {new}, at {places}."
    if renamed.left:
        yield "These stay, since the word has an ending, or their source lacks the term (see --everywhere):"
        yield from (f"  {each.file}:{each.number}  {each.old}" for each in renamed.left)


def trace_lines(trace: ChunkTrace) -> Iterator[str]:
    yield f"{trace.chunk.file}:{trace.chunk.number} is {trace.chunk.state}. {trace.chunk.reason}".strip()
    if trace.chunk.earlier_output:
        yield f"\nIts last text:\n{indent(trace.chunk.earlier_output, '    ')}"
    for stage in trace.stages:
        yield f"\nStage {stage.name}{f', part {stage.part}' * bool(stage.part)}: {stage.state}"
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
