"""A batch made ready to work on: its prompts parsed, its models resolved, its settings hashed."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from fnmatch import fnmatchcase

from corral.api.batches.settings import Settings
from corral.api.batches.tags import without_tags
from corral.api.batches.templates import fields_by_stage, parse_prompts
from corral.api.v1.checkpoint_pb2 import Definition, SourceFile
from corral.checkpoint.batches.chunks import Chunk
from corral.checkpoint.batches.corrections import Correction, RecordMoves
from corral.checkpoint.batches.glossary import Glossary
from corral.checkpoint.batches.models import ResolvedModel
from corral.checkpoint.batches.old_targets import OldTargets
from corral.checkpoint.batches.stages import JobStage, Source, source_id
from corral.checkpoint.keys import fingerprint
from corral.common.errors import not_found
from corral.common.jsontext import to_json


def batch_id(team: str, name: str) -> str:
    return fingerprint(team, name)[:32]


class Job:
    def __init__(
        self,
        team: str,
        name: str,
        definition: Definition,
        settings: Settings,
        models: Sequence[Sequence[ResolvedModel]],
    ) -> None:
        self.id, self.team, self.name = batch_id(team, name), team, name
        self.definition, self.settings, self.records = definition, settings, definition.records
        self.glossary = Glossary(definition.glossary)
        prompts = parse_prompts(settings, records=self.records)
        forms = fingerprint(
            to_json(sorted([term.source, *term.forms] for term in definition.glossary if term.forms))
        )
        fields = list(fields_by_stage(settings, records=self.records).values())
        self.stages = [JobStage(settings, n, prompts, its, fields[n], forms) for n, its in enumerate(models)]
        self._context = {name for each in prompts for name in each.names("context")}
        self.old_targets = OldTargets()
        # A job that differs from the last run sees the stored corrections through these three.
        self.relocated: Mapping[str, Sequence[Correction]] = {}
        """For each file that has changed, its corrections at their new places."""
        self.record_moves = RecordMoves()
        self.renamed_stages: Mapping[str, str] = {}

    @property
    def snapshot(self) -> str:
        parts = (part for stage in self.stages for part in (stage.wire, stage.verdicts[False]))
        return fingerprint(*(part.id for part in parts))[:12]

    @property
    def models_json(self) -> str:
        return to_json([[asdict(model) for model in stage.models] for stage in self.stages])

    def sources(self, chunk: Chunk) -> list[Source]:
        """Its source for each stage."""
        by_names: dict[tuple[str, ...], Source] = {}
        for stage in self.stages:
            if stage.fields not in by_names:
                text = chunk.text_of(stage.fields)
                text = without_tags(text) if chunk.within and chunk.within.is_tagged else text
                by_names[stage.fields] = Source(
                    source_id(chunk, stage.fields), text, self.glossary.find(text)
                )
        return [by_names[stage.fields] for stage in self.stages]

    def context(self, chunk: Chunk) -> dict[str, str]:
        """The values of `{{ before }}` and `{{ file }}`, where a prompt has either."""
        if not self._context:
            return {}
        return {"before": chunk.preceding(self.settings.chunk.before_chars), "file": chunk.file}

    def stage_of(self, correction: Correction) -> str:
        return self.renamed_stages.get(correction.stage, correction.stage) or self.stages[-1].name

    def stage_named(self, name: str) -> JobStage:
        for stage in self.stages:
            if stage.name == name:
                return stage
        raise not_found(f"There is no stage '{name}'; choose from {', '.join(s.name for s in self.stages)}.")

    def files_like(self, patterns: Sequence[str]) -> list[SourceFile]:
        """With no pattern, all. A pattern may leave out the start of a name, up to a slash."""
        files = self.definition.files
        chosen: set[str] = set()
        for pattern in patterns:
            tail = pattern.removeprefix("./").rstrip("/")
            like = (tail, f"*/{tail}", f"{tail}/*")
            names = {f.name for f in files if f.name == tail} or {
                f.name
                for f in files
                if f.name.endswith(f"/{tail}") or any(fnmatchcase(f.name, p) for p in like)
            }
            if not names:
                raise not_found(f"No source file matches '{pattern}'; the first is {files[0].name}.")
            chosen |= names
        return [file for file in files if file.name in chosen or not patterns]
