"""One stage of a job: what it sends for a chunk, and what it makes of an answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from corral.api.batches.settings import Settings
from corral.api.batches.tags import prose_of
from corral.api.batches.templates import Prompts
from corral.api.chat import Message
from corral.checkpoint.batches import gates, glossary, marks, models
from corral.checkpoint.batches.chunks import Chunk
from corral.checkpoint.batches.glossary import Entry
from corral.checkpoint.batches.layout import Layout
from corral.checkpoint.batches.marks import StructureError
from corral.checkpoint.batches.models import ResolvedModel
from corral.checkpoint.batches.preambles import unwrapped
from corral.checkpoint.batches.schemas import Schema
from corral.checkpoint.keys import fingerprint
from corral.checkpoint.window import ran_out_of_window
from corral.common.jsontext import to_json
from corral.inference.thinking import split_thinking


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


def source_id(chunk: Chunk, fields: Sequence[str]) -> str:
    """A stored format: statuses, and the corrections of records, are kept under it."""
    return fingerprint(*[chunk.fields[name] for name in fields])[:32]


class StageText(NamedTuple):
    text: str
    paragraphs: list[str] | None = None
    """One for each of the chunk's, if it is known which belongs where."""


class Structure(NamedTuple):
    """What a stage does about a chunk's paragraphs."""

    layout: Layout
    is_required: bool
    is_marked: bool = True
    """False for the request that has the chunk's text as it is."""


@dataclass(frozen=True, slots=True)
class Task:
    """One chunk at one stage."""

    source: Source
    terms: list[Entry]
    messages: list[Message]
    num_predict: int
    hashes: Hashes
    structure: Structure | None
    is_record: bool


class Judgement(NamedTuple):
    verdict: str
    """Why the answer fails, or nothing."""
    result: StageText


class JobStage:
    def __init__(
        self,
        settings: Settings,
        index: int,
        all_prompts: Sequence[Prompts],
        its_models: Sequence[ResolvedModel],
        fields: tuple[str, ...],
        forms_hash: str,
    ) -> None:
        stage, self.prompts = settings.stages[index], all_prompts[index]
        self.name, self.settings, self.models, self.index = stage.name, stage, its_models, index
        self._brief, self._language = settings.brief, settings.language
        self.fields = fields
        """Those that this stage or an earlier one uses. No other field of a record can change its answer."""
        self.schema = None if stage.json_schema is None else Schema(stage.json_schema, stage.name)
        self.may_keep_structure = self.schema is None and stage.gates.structure is not False
        self.stands_for_source = not any(later.names("field") for later in all_prompts[index + 1 :])
        """No later stage reads the source, so its paragraphs can reach the output only through this one."""
        self.wire = Snapshot.of(dict(zip(("model", "escalate_to"), map(_readable, its_models), strict=False)))
        verdict = {
            "gates": gates.gates_in_force(stage),
            "attempts": stage.attempts,
            "language": self._language,
        }
        verdict |= {"the glossary's forms": forms_hash} if stage.gates.glossary else {}
        self.verdicts = {
            required: Snapshot.of(
                verdict | {"structure": required, "is last to read": self.stands_for_source}
            )
            for required in (False, True)
        }
        brief = {name: self._brief[name] for name in sorted(self.prompts.names("brief"))}
        self.recipe = Snapshot.of(
            {
                "prompt": stage.prompt,
                "system": stage.system,
                "brief": brief,
                "the term matcher": glossary.MATCHER_VERSION,
            }
        )

    def task(
        self,
        source: Source,
        values: Mapping[str, Mapping[str, str]],
        structure: Structure | None = None,
        *,
        is_record: bool = False,
    ) -> Task:
        """`values` are those of the placeholders, by kind, but for the brief."""
        values = {"brief": self._brief, **values}
        terms = source.terms if self.settings.glossary else []
        instructions = (
            self.prompts.system.render(values).strip(),
            glossary.glossary_message(terms) if terms else "",
            structure.layout.instruction if structure and structure.is_marked else "",
        )
        sent = [("system", text) for text in instructions if text]
        sent.append(("user", self.prompts.user.render(values).strip()))
        num_predict = models.length_limit(source.text)
        content = fingerprint(str(num_predict), *[text for _, text in sent])
        hashes = Hashes(content, self.wire.id, self.verdicts[bool(structure and structure.is_required)].id)
        messages = [Message.of(role, text) for role, text in sent]
        return Task(source, terms, messages, num_predict, hashes, structure, is_record)

    def judge_answer(self, answer: Any, task: Task) -> Judgement:
        """Takes an answer's row."""
        model = max(self.models, key=lambda each: (each.digest == answer.digest, each.model == answer.model))
        tokens = answer.prompt_tokens + answer.output_tokens
        out_of_window = ran_out_of_window(model.body, answer.done_reason, tokens)
        return self.judge(
            text_of(answer, task.source), task, answer.done_reason, answer.failure, out_of_window
        )

    def judge(
        self, text: str, task: Task, done_reason: str = "stop", failure: str = "", out_of_window: bool = False
    ) -> Judgement:
        source, structure = task.source.text, task.structure
        is_prose = self.schema is None and (not task.is_record or bool(self._language))
        if is_prose:
            text = unwrapped(text, source)
        result, problem = _read(text, structure) if structure and text else (StageText(text), "")
        if structure and result.paragraphs:
            source = prose_of("\n\n".join(structure.layout.shown))
            text = prose_of("\n\n".join(structure.layout.as_shown(result.paragraphs)))
        case = gates.GateInput(
            text,
            done_reason,
            failure,
            source,
            task.terms,
            self.settings,
            self.schema,
            out_of_window,
            structure_problem=problem if structure and structure.is_required else "",
            language=self._language,
            is_whole_text=is_prose and self.stands_for_source,
        )
        return Judgement(gates.judge(case), result)


def _read(text: str, structure: Structure) -> tuple[StageText, str]:
    """The answer in paragraphs, or as it is with the reason why it has none."""
    layout = structure.layout
    try:
        paragraphs = layout.read_marked(text) if structure.is_marked else layout.read_plain(text)
    except StructureError as error:
        return StageText(text), str(error)
    # A later stage was sent such an answer as it is, and must find its own stored answer again.
    is_as_written = not structure.is_marked and text.split() == " ".join(paragraphs).split()
    return StageText(text if is_as_written else layout.joined(paragraphs), paragraphs), ""


def as_sent(result: StageText, structure: Structure | None) -> str:
    """As a request with this structure has it, and as an answer to that request would."""
    if structure and structure.is_marked and result.paragraphs:
        return marks.marked(structure.layout.as_shown(result.paragraphs))
    return result.text


def text_of(answer: Any, source: Source) -> str:
    _, content = split_thinking(orjson.loads(answer.message_json)["content"], source.text)
    return content.replace("\0", "").replace("\r\n", "\n").strip()


def _readable(model: ResolvedModel) -> dict[str, Any]:
    return {"name": model.model, "digest": model.digest, **model.body}
