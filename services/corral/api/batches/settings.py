"""The part of a batch file that travels to the service."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    field_validator,
    model_validator,
)

from corral.api.sections import Section

NAME_PATTERN = r"^\w([\w .-]{0,98}\w)?$"
NAME_RULE = "up to 100 letters and digits, with spaces, dots or dashes between them"
MAX_STAGES = 16
_MAX_LANGUAGE_CHARS = 35


def _as_written(value: Any) -> Any:
    """YAML takes `2026-01-31` and `true` for something else than text."""
    if isinstance(value, bool):
        raise ValueError("YAML reads this as true or false; put it in quotes")
    return "" if value is None else str(value) if isinstance(value, date) else value


Text = Annotated[str, BeforeValidator(_as_written)]


def checked_language(tag: str) -> str:
    """In its usual spelling, such as `pt-BR` for `PT_br`."""
    if not tag:
        return ""
    import langcodes  # slow to import

    if len(tag) > _MAX_LANGUAGE_CHARS or not langcodes.tag_is_valid(tag):
        raise ValueError(f"'{tag[:40]}' is no language tag; write one such as en, pt-BR or zh-Hant")
    return langcodes.standardize_tag(tag)


Language = Annotated[Text, AfterValidator(checked_language)]


class Coverage(Section):
    """Bounds on the answer's length, as a multiple of the source's, in characters."""

    min_ratio: float | None = Field(None, ge=0, allow_inf_nan=False)
    """Absent is half of what is usual between the two scripts."""
    max_ratio: float | None = Field(None, gt=0, allow_inf_nan=False)
    """Absent is twice what is usual."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min_ratio and self.max_ratio and self.min_ratio > self.max_ratio:
            raise ValueError(f"min_ratio is above max_ratio ({self.max_ratio:g}), so nothing could pass")
        return self


class Gates(Section):
    coverage: Coverage | None = None
    """`true` takes the default bounds."""
    glossary: bool = False
    """The answer must hold the target of each term that was injected."""
    echo: bool = True
    """Switch this off for a stage that may rightly return its source, such as proofreading."""
    structure: bool | None = None
    """Whether the answer must keep its source's paragraphs and markup. Absent is where they matter."""

    @field_validator("coverage", mode="before")
    @classmethod
    def _on_or_off(cls, value: Any) -> Any:
        return {} if value is True else None if value is False else value


class Stage(Section):
    model_config = ConfigDict(serialize_by_alias=True)

    name: Annotated[str, StringConstraints(pattern=r"^\w[\w-]{0,62}$")]
    model: Annotated[str, StringConstraints(min_length=1)]
    prompt: str
    """The user's message, with `{{ placeholders }}`."""
    system: str = ""
    """A system message, with the same placeholders."""
    options: dict[str, JsonValue] = {}
    """Ollama's sampling options. Without `num_predict`, it follows from the chunk's length."""
    think: bool | Literal["low", "medium", "high", "max"] | None = None
    """Absent is the model's profile, else off."""
    json_schema: dict[str, JsonValue] | None = Field(None, alias="schema")
    """A JSON Schema that the answer must follow."""
    columns: bool = False
    """In a table, each of the schema's `properties` gets a column, in place of one column of JSON."""
    glossary: bool = True
    """Whether the terms that occur in a chunk are sent with it."""
    attempts: int = Field(2, ge=1, le=20)
    """The first try included."""
    escalate_to: str | None = None
    """The model that gets one try when all attempts have failed."""
    gates: Gates = Gates()

    @model_validator(mode="after")
    def _check_glossary(self) -> Self:
        if self.gates.glossary and not self.glossary:
            raise ValueError("the glossary gate checks terms that `glossary: false` withholds; drop one")
        return self

    @model_validator(mode="after")
    def _check_schema(self) -> Self:
        if self.columns and not isinstance((self.json_schema or {}).get("properties"), dict):
            raise ValueError("`columns` needs a `schema` with `properties`")
        if self.gates.structure and self.json_schema is not None:
            raise ValueError("an answer in JSON has no paragraphs; drop `schema` or `gates.structure`")
        return self


class Chunking(Section):
    max_chars: int = Field(2000, ge=20, le=200_000)
    before_chars: int = Field(500, ge=1, le=200_000)
    """The most that `{{ before }}` holds."""


class Settings(Section):
    brief: dict[str, Text] = {}
    """Values for `{{ brief.NAME }}`."""
    chunk: Chunking = Chunking()
    language: Language = ""
    """The language that the batch translates into, as a BCP 47 tag."""
    bilingual: bool = False
    """The output has each paragraph's source above its translation."""
    stages: list[Stage] = Field(min_length=1, max_length=MAX_STAGES)

    @field_validator("stages")
    @classmethod
    def _named_once(cls, stages: list[Stage]) -> list[Stage]:
        names = [stage.name.casefold() for stage in stages]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two stages are named '{repeated}'; give each its own name")
        return stages
