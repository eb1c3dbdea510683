"""Says why a chunk needs a call, by comparing it with how it last ended."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import orjson

from corral.api.batches.settings import Settings
from corral.checkpoint.batches.job import Job, Snapshot, Task
from corral.checkpoint.batches.survey import Step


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


class Causes:
    def __init__(self, job: Job, last_run: Settings | None, snapshots: Mapping[str, Any]) -> None:
        self._job, self._last_run, self._snapshots = job, last_run, snapshots
        self._changes = cache(self._compare)

    def _compare(self, old_id: str, new: Snapshot) -> list[str]:
        paths = list(changed_settings(self._snapshots.get(old_id, {}), orjson.loads(new.json)))
        # Another model brings its own digest and options, which nobody changed.
        replaced = tuple(path.removesuffix("name") for path in paths if path.endswith(".name"))
        paths = [path for path in paths if path.endswith(".name") or not path.startswith(replaced)]
        return [f"{_as_in_batch_file(path)} changed" for path in paths]

    def of(self, step: Step) -> list[str]:
        """Takes a pending step."""
        assert step.task and step.climb
        row, stage, verdict = step.row, step.stage, step.climb.reach.verdict
        if step.climb.choice.floor and (row is None or row.floor != step.climb.choice.floor):
            return ["re-rolled"]
        causes = self._what_changed(row, step, step.task) if row else []
        if verdict:
            changed = causes + (self._changes(row.verdict, stage.verdict) if row else [])
            causes = [
                f"retry after {verdict.partition(':')[0]}" + (f" ({', '.join(changed)})" if changed else "")
            ]
        causes = causes or [self._why_unseen(stage.name) if row is None else "its answer is no longer stored"]
        return causes if len(self._job.stages) == 1 else [f"{cause}, in {stage.name}" for cause in causes]

    def _what_changed(self, row: Any, step: Step, task: Task) -> list[str]:
        causes = self._changes(row.wire, step.stage.wire)
        if not step.climb or not step.climb.reach.verdict:  # then it has not come as far as escalation
            causes = [cause for cause in causes if not cause.startswith("escalate_to")]
        if row.content == task.hashes.content:
            return causes
        content = self._changes(row.recipe, step.stage.recipe) + changed_terms(row.terms_json, task)
        content += ["the length limit changed"] if row.num_predict != task.num_predict else []
        return causes + (content or ["an earlier stage's output changed"])

    def _why_unseen(self, stage: str) -> str:
        if self._last_run is None:
            return "first run"
        if stage not in [old.name for old in self._last_run.stages]:
            return "new stage"
        if self._last_run.chunk != self._job.settings.chunk and not self._job.records:
            return "chunk.max_chars changed"
        return "new text"
