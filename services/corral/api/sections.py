"""The base of all settings that people write."""

import difflib
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, ValidationInfo, model_validator


class Section(BaseModel):
    """A part of a file. Unknown keys are refused, and a key with no value counts as absent."""

    allow_lists: ClassVar[tuple[str, ...]] = ()
    """Keys whose absence allows everything. In a file they need a value: a bare one may mean "none"."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, dict):
            return data
        if cls.model_config["extra"] == "forbid":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in known:
                    raise ValueError(_describe_unknown_key(str(key), known))
        is_from_a_file = "folder" in (info.context or {})
        for key in cls.allow_lists if is_from_a_file else ():
            if key in data and data[key] is None:
                raise ValueError(f"`{key}` has no value; write `{key}: []` for none, or remove it for all")
        return {key: value for key, value in data.items() if value is not None}


def _describe_unknown_key(key: str, known: list[str]) -> str:
    by_folded = {name.lower(): name for name in known}
    close = difflib.get_close_matches(key.lower(), by_folded, n=1)
    if close:
        return f"unknown key '{key}' (did you mean '{by_folded[close[0]]}'?)"
    return f"unknown key '{key}'; use one of: {', '.join(known)}"
