"""The base of all settings that people write."""

import difflib
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator


class Section(BaseModel):
    """A part of a file. Unknown keys are refused, and a key with no value counts as absent."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if cls.model_config["extra"] == "forbid":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in known:
                    raise ValueError(_describe_unknown_key(str(key), known))
        return {key: value for key, value in data.items() if value is not None}


def _describe_unknown_key(key: str, known: list[str]) -> str:
    by_folded = {name.lower(): name for name in known}
    close = difflib.get_close_matches(key.lower(), by_folded, n=1)
    advice = f"did you mean '{by_folded[close[0]]}'?" if close else f"use one of: {', '.join(known)}"
    return f"unknown key '{key}'; {advice}"
