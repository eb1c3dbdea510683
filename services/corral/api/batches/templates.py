"""Prompts with `{{ placeholders }}`, and no logic."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from corral.api.batches.settings import Settings
from corral.api.errors import Code, CorralError

TEXT_FIELD = "text"
"""The one field of a chunk of text."""

_PLACEHOLDER = re.compile(r"\{\{([^{}\n]*)\}\}")


class Placeholder(NamedTuple):
    kind: Literal["brief", "context", "field", "stage"]
    name: str


class BadPlaceholder(CorralError):
    def __init__(self, placeholder: str, message: str) -> None:
        super().__init__(Code.INVALID_ARGUMENT, message)
        self.placeholder = placeholder


def field_name(written: str) -> str:
    """One spelling for a placeholder and the column that it means."""
    return " ".join(written.split()).casefold()


@dataclass(frozen=True)
class Template:
    pieces: tuple[str | Placeholder, ...]

    def names(self, kind: str) -> set[str]:
        return {piece.name for piece in self.pieces if isinstance(piece, Placeholder) and piece.kind == kind}

    def render(self, values: Mapping[str, Mapping[str, str]]) -> str:
        """`values` is by kind, then name. What is put in is never read again, so its braces stay text."""
        return "".join([p if isinstance(p, str) else values[p.kind][p.name] for p in self.pieces])


class Prompts(NamedTuple):
    system: Template
    user: Template

    def names(self, kind: str) -> set[str]:
        return self.system.names(kind) | self.user.names(kind)


def parse_prompts(settings: Settings, *, records: bool) -> list[Prompts]:
    """Each stage's templates. Whether records have the fields is for their reader to check."""
    parsed = []
    for index, stage in enumerate(settings.stages):
        known = _known_placeholders(settings, index, records)
        prompts = Prompts(*(_parse(t, stage.name, known, records) for t in (stage.system, stage.prompt)))
        if not prompts.names("field") and not prompts.names("stage"):
            needed = "a field of the records, as {{ NAME }}" if records else "{{ text }}"
            message = f"Stage '{stage.name}' would send every chunk the same prompt; put {needed} in it."
            raise CorralError(Code.INVALID_ARGUMENT, message)
        parsed.append(prompts)
    return parsed


def fields_by_stage(settings: Settings, *, records: bool = True) -> dict[str, tuple[str, ...]]:
    """The fields that each stage or an earlier one uses, sorted. No other can change its answer."""
    used: set[str] = set()
    fields = {}
    for stage, prompts in zip(settings.stages, parse_prompts(settings, records=records), strict=True):
        used |= prompts.names("field")
        fields[stage.name] = tuple(sorted(used))
    return fields


def fields_used(settings: Settings, *, records: bool) -> tuple[str, ...]:
    return fields_by_stage(settings, records=records)[settings.stages[-1].name]


def _known_placeholders(settings: Settings, index: int, records: bool) -> dict[str, Placeholder]:
    earlier = [stage.name for stage in settings.stages[:index]]
    known = {} if records else {TEXT_FIELD: Placeholder("field", TEXT_FIELD)}
    known |= {} if records else {name: Placeholder("context", name) for name in ("before", "file")}
    known |= {"previous": Placeholder("stage", earlier[-1])} if earlier else {}
    known |= {field_name(f"stages.{name}"): Placeholder("stage", name) for name in earlier}
    return known | {field_name(f"brief.{name}"): Placeholder("brief", name) for name in settings.brief}


def _parse(text: str, stage: str, known: Mapping[str, Placeholder], records: bool) -> Template:
    pieces: list[str | Placeholder] = []
    for index, piece in enumerate(_PLACEHOLDER.split(text)):
        if index % 2 == 0:
            pieces.append(piece)
        elif placeholder := known.get(name := field_name(piece)):
            pieces.append(placeholder)
        elif records and name and not name.startswith(("brief.", "stages.")):
            pieces.append(Placeholder("field", name))
        else:
            names = ", ".join([*known, *["a field of the records"] * records])
            message = f"Stage '{stage}' has the unknown placeholder {{{{ {piece.strip()} }}}}; use {names}."
            raise BadPlaceholder(name, message)
    return Template(tuple(pieces))


def line_of_placeholder(document: str, name: str) -> int:
    """Where a document first uses the placeholder; 1 if it is spelt there in some other way."""
    found = (match.start() for match in _PLACEHOLDER.finditer(document) if field_name(match[1]) == name)
    return document.count("\n", 0, next(found, 0)) + 1
