"""Expands `${...}` in config and suite files."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from corral.common.errors import invalid
from corral.common.secrets import SHORTEST_GUESS, is_secret_name

_VARIABLE = re.compile(
    r"\$(?P<escaped>\$)?\{(?:file:(?P<file>[^}]+)|(?:env:)?(?P<name>[A-Za-z_]\w*)(?::-(?P<fallback>[^}]*))?)\}"
)


class Variables:
    """Fills in `${NAME}`, `${NAME:-fallback}` and `${file:PATH}`.

    It works on parsed data, so no value can add keys.
    """

    def __init__(self, document: Path, environ: Mapping[str, str]) -> None:
        self._document, self._environ = document, environ
        self.secrets: set[str] = set()

    def expand(self, data: Any) -> Any:
        match data:
            case str():
                return _VARIABLE.sub(self._value_of, data)
            case list():
                return [self.expand(item) for item in data]
            case dict():
                return {key: self.expand(value) for key, value in data.items()}
        return data

    def _value_of(self, match: re.Match[str]) -> str:
        if match["escaped"]:
            return match[0][1:]
        name, file, fallback = match["name"], match["file"], match["fallback"]
        value = self._read(file) if file else self._environ.get(name)
        if value and len(value) >= SHORTEST_GUESS and (file or is_secret_name(name)):
            self.secrets.add(value)
        if fallback is not None:
            return value or fallback
        if value is None:
            advice = "export it, or write its value"
            raise invalid(f"{self._document}: the variable '{name}' is not set; {advice}.")
        return value

    def _read(self, file: str) -> str:
        try:
            return (self._document.parent / Path(file).expanduser()).read_text("utf-8-sig").strip()
        except (OSError, UnicodeDecodeError) as error:
            cause = getattr(error, "strerror", "it is not UTF-8 text")
            raise invalid(f"{self._document}: cannot read {file}: {cause}.") from error
