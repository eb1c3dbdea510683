"""Says why a chunk needs a call, by comparing it with how it last ended."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import orjson

from corral.checkpoint.batches.gates import STRUCTURE
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.outcomes import Outcome, Step
from corral.checkpoint.batches.stages import Snapshot, Task
from corral.checkpoint.batches.stored_batches import LastRun
from corral.checkpoint.batches.upgrade import newly_tagged


def changed_settings(old: Any, new: Any, path: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict) and not path.endswith("format"):
        for key in old | new:
            yield from changed_settings(old.get(key), new.get(key), f"{path}.{key}" if path else key)
    elif orjson.dumps(old) != orjson.dumps(new):
        yield path


def _as_in_batch_file(path: str) -> str:
    spelt = path.replace(".setting", "").replace(".format", ".schema").replace(".name", "")
    return (
        spelt.removeprefix("model.").replace("digest", "the model's digest")
        if spelt.startswith("model")
        else spelt
    )


def changed_terms(old_json: str, task: Task) -> list[str]:
    old = {(source, line) for source, line in orjson.loads(old_json)}
    new = {(term.source, term.line) for term in task.terms}
    had, has = {source for source, _ in old}, {source for source, _ in new}
    return [
        f"new term {source}"
        if source not in had
        else f"term {source} {'changed' if source in has else 'removed'}"
        for source in sorted({source for source, _ in old ^ new})
    ]


class Cause(NamedTuple):
    why: str
    is_fault: bool = False
    """A stored answer has failed a check."""


class Causes:
    def __init__(self, job: Job, last: LastRun | None, snapshots: Mapping[str, Any]) -> None:
        self._job, self._last, self._snapshots = job, last.settings if last else None, snapshots
        self._newly_tagged = newly_tagged(last.definition, job.definition) if last else set()
        self._changes = cache(self._compare)

    def _compare(self, old_id: str, new: Snapshot) -> list[str]:
        paths = list(changed_settings(self._snapshots.get(old_id, {}), orjson.loads(new.json)))
        # Another model brings its own digest and options, which nobody changed.
        replaced = tuple(path.removesuffix("name") for path in paths if path.endswith(".name"))
        paths = [path for path in paths if path.endswith(".name") or not path.startswith(replaced)]
        return [f"{_as_in_batch_file(path)} changed" for path in paths]

    def of(self, outcome: Outcome, *, is_part: bool) -> list[Cause]:
        """Takes a pending chunk, or a pending part of one."""
        step = outcome.last
        assert step.task and step.attempts and step.progress
        row, floor, verdict = step.row, step.attempts.choice.floor, step.progress.verdict
        if floor and (row is None or row.floor != floor):
            return [Cause("re-rolled")]
        changes = self._what_changed(row, step, step.task) if row else []
        if verdict:
            changes += self._changed_verdict(row, step) if row else []
            details = f" ({', '.join(changes)})" if changes else ""
            causes = [Cause(f"retry after {verdict.partition(':')[0]}{details}", is_fault=True)]
        elif outcome.chunk.file in self._newly_tagged and not is_part:
            causes = [Cause("new text, or its earlier answer lacks paragraphs or markup", is_fault=True)]
        elif row:
            causes = [Cause(why) for why in changes or ["its answer is no longer stored"]]
        else:
            causes = [Cause("done in smaller parts" if is_part else self._why_unseen(step.stage.name))]
        where = f", in {step.stage.name}" * (len(self._job.stages) > 1)
        return [cause._replace(why=cause.why + where) for cause in causes]

    def _changed_verdict(self, row: Any, step: Step) -> list[str]:
        if STRUCTURE not in self._snapshots.get(row.verdict, {}):
            return ["a check that is new since it ran"]
        return self._changes(row.verdict, step.stage.verdicts[self._snapshots[row.verdict][STRUCTURE]])

    def _what_changed(self, row: Any, step: Step, task: Task) -> list[str]:
        causes = self._changes(row.wire, step.stage.wire)
        if not step.progress or not step.progress.verdict:  # then it has not come as far as escalation
            causes = [cause for cause in causes if not cause.startswith("escalate_to")]
        if row.content in (task.hashes.content, step.unmarked and step.unmarked.task.hashes.content):
            return causes
        content = self._changes(row.recipe, step.stage.recipe) + changed_terms(row.terms_json, task)
        content += ["the length limit changed"] if row.num_predict != task.num_predict else []
        inputs = {
            "an earlier stage's output": step.stage.prompts.names("stage"),
            "the text before it": "before" in step.stage.prompts.names("context"),
            "its file's name": "file" in step.stage.prompts.names("context"),
        }
        suspects = " or ".join(name for name, is_used in inputs.items() if is_used) or "its layout"
        return causes + (content or [f"{suspects} changed"])

    def _why_unseen(self, stage: str) -> str:
        if self._last is None:
            return "first run"
        if stage not in [old.name for old in self._last.stages]:
            return "new stage"
        if self._last.chunk.max_chars != self._job.settings.chunk.max_chars and not self._job.records:
            return "chunk.max_chars changed"
        return "new text"
