"""A batch made ready to work on: its prompts parsed, its models resolved, its settings hashed."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import orjson

from corral.api.batches.settings import Settings, Stage
from corral.api.batches.templates import Prompts, parse_prompts
from corral.api.v1.checkpoint_pb2 import Definition, SourceFile
from corral.checkpoint.batches import gates, glossary, wires
from corral.checkpoint.batches.glossary import Entry, Glossary
from corral.checkpoint.batches.schemas import Schema
from corral.checkpoint.batches.wires import Messages, Wire
from corral.checkpoint.keys import fingerprint
from corral.checkpoint.window import ran_out_of_window
from corral.common.errors import not_found
from corral.common.jsontext import to_json
from corral.common.thinking import split_thinking


def batch_id(team: str, name: str) -> str:
    return fingerprint(team, name)[:32]


class Snapshot(NamedTuple):
    id: str
    json: str

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Snapshot":
        text = to_json(settings)
        return cls(fingerprint(text), text)


class Hashes(NamedTuple):
    """A status row is trusted only when it has all three."""

    content: str
    wire: str
    verdict: str


@dataclass(frozen=True, slots=True)
class Source:
    """The part of a chunk that a stage can know of."""

    id: str
    text: str
    terms: list[Entry]


@dataclass(frozen=True, slots=True)
class Task:
    """One chunk at one stage."""

    terms: list[Entry]
    messages: Messages
    num_predict: int
    hashes: Hashes


class JobStage:
    def __init__(
        self, stage: Stage, prompts: Prompts, fields: Sequence[str], its_wires: Sequence[Wire], job: "Job"
    ) -> None:
        self.name, self.settings, self.prompts, self.wires = stage.name, stage, prompts, its_wires
        self.fields = tuple(fields)
        """Those that this stage or an earlier one uses. No other field of a record can change its answer."""
        self._brief = job.settings.brief
        self.schema = None if stage.json_schema is None else Schema(stage.json_schema, stage.name)
        self.wire = Snapshot.of(dict(zip(("model", "escalate_to"), map(_readable, its_wires), strict=False)))
        verdict = {"gates": gates.gates_in_force(stage), "attempts": stage.attempts}
        if stage.gates.glossary:
            forms = sorted([term.source, *term.forms] for term in job.definition.glossary if term.forms)
            verdict["the glossary's forms"] = fingerprint(to_json(forms))
        self.verdict = Snapshot.of(verdict)
        brief = {name: self._brief[name] for name in sorted(prompts.names("brief"))}
        self.recipe = Snapshot.of(
            {
                "prompt": stage.prompt,
                "system": stage.system,
                "brief": brief,
                "the term matcher": glossary.MATCHER_VERSION,
            }
        )

    def task(self, source: Source, fields: Mapping[str, str], outputs: Mapping[str, str]) -> Task:
        values = {"brief": self._brief, "field": fields, "stage": outputs}
        terms = source.terms if self.settings.glossary else []
        said = [("system", self.prompts.system.render(values).strip())]
        said.append(("system", glossary.glossary_message(terms) if terms else ""))
        messages = [{"content": text, "role": role} for role, text in said if text]
        messages.append({"content": self.prompts.user.render(values).strip(), "role": "user"})
        num_predict = wires.length_limit(source.text)
        content = fingerprint(str(num_predict), *[message["content"] for message in messages])
        return Task(terms, messages, num_predict, Hashes(content, self.wire.id, self.verdict.id))

    def verdict_on(self, answer: Any, source: Source, task: Task) -> str:
        """Takes an answer's row."""
        text, reason, failure = text_of(answer, source), answer.done_reason, answer.failure
        wire = max(self.wires, key=lambda each: (each.digest == answer.digest, each.model == answer.model))
        out_of_window = ran_out_of_window(wire.body, reason, answer.prompt_tokens + answer.output_tokens)
        return gates.judge(
            gates.Case(
                text, reason, failure, source.text, task.terms, self.settings, self.schema, out_of_window
            )
        )


def text_of(answer: Any, source: Source) -> str:
    _, content = split_thinking(orjson.loads(answer.message_json)["content"], source.text)
    return content.replace("\0", "").replace("\r\n", "\n").strip()


def _readable(wire: Wire) -> dict[str, Any]:
    return {"name": wire.model, "digest": wire.digest, **wire.body}


class Job:
    def __init__(
        self,
        team: str,
        name: str,
        definition: Definition,
        settings: Settings,
        its_wires: Sequence[Sequence[Wire]],
    ) -> None:
        self.id, self.team, self.name = batch_id(team, name), team, name
        self.definition, self.settings, self.records = definition, settings, definition.records
        self._glossary = Glossary(definition.glossary)
        self.stages: list[JobStage] = []
        fields: set[str] = set()
        all_prompts = parse_prompts(settings, records=self.records)
        for stage, prompts, of_stage in zip(settings.stages, all_prompts, its_wires, strict=True):
            fields |= prompts.names("field")
            self.stages.append(JobStage(stage, prompts, sorted(fields), of_stage, self))

    @property
    def snapshot(self) -> str:
        return fingerprint(*(part.id for stage in self.stages for part in (stage.wire, stage.verdict)))[:12]

    @property
    def wires_json(self) -> str:
        return to_json([[asdict(wire) for wire in stage.wires] for stage in self.stages])

    def sources(self, fields: Mapping[str, str]) -> list[Source]:
        """A chunk's source for each stage."""
        by_names: dict[tuple[str, ...], Source] = {}
        for stage in self.stages:
            if stage.fields not in by_names:
                values = [fields[name] for name in stage.fields]
                text = "\n\n".join(values).strip()
                by_names[stage.fields] = Source(fingerprint(*values)[:32], text, self._glossary.find(text))
        return [by_names[stage.fields] for stage in self.stages]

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
