"""Finds the secrets in a config, and hides them in text."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any
from urllib.parse import quote, unquote

from corral.common.config import Config

HIDDEN = "[secret]"

# A value that only its name marks as a secret is hidden from this length on. Shorter ones are common words.
SHORTEST_GUESS = 6
_OLD_KEPT = 4
_SECRET_NAME = re.compile(
    r"(?:key|token|secret|passw(?:or)?d|passphrase|credentials?|authorization|cookie)$"
    r"|(?:^|[-_])(?:pass|pwd|pat|auth|dsn|secret|sig)(?:$|[-_](?!url|path|file|dir|type|mode|method))",
    re.IGNORECASE,
)
_PLAIN_HEADERS = ("accept", "content-type", "user-agent", "host")
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/\s]+)@")
_ASSIGNMENT = re.compile(r"(?:^|[?&])([\w-]+)(?:=|:(?!//) ?)([^&]+)")


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def secrets_of(config: Config) -> set[str]:
    settings = config.model_dump(mode="json", exclude_defaults=True, exclude={"secrets"})
    return secrets_in(settings) | set(config.secrets)


def secrets_in(value: Any) -> set[str]:
    """The texts of a JSON value that are secrets by their name or their place."""
    found = {part for text in _found_in(value) for part in (text, unquote(text), _without_scheme(text))}
    return {text for text in found if len(text) >= SHORTEST_GUESS}


def _without_scheme(credential: str) -> str:
    return re.sub(r"(?i)^(?:bearer|basic|token) +", "", credential)


def _found_in(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict) and key != "parameters":
        for name, member in value.items():
            is_credential = key == "headers" and name.lower() not in _PLAIN_HEADERS
            if isinstance(member, str) and (is_credential or is_secret_name(name)):
                yield member
            yield from _found_in(member, name)
    elif isinstance(value, list):
        for before, item in pairwise(["", *value]):
            if str(before).startswith("-") and is_secret_name(str(before)) and isinstance(item, str):
                yield item
            yield from _found_in(item, key)
    elif isinstance(value, str):
        yield from _URL_PASSWORD.findall(value)
        yield from (text for name, text in _ASSIGNMENT.findall(value) if is_secret_name(name))


def _pattern_of(secrets: Iterable[str]) -> re.Pattern[str] | None:
    forms = {form for text in secrets for form in (text, json.dumps(text)[1:-1], quote(text, safe=""))}
    return re.compile("|".join(map(re.escape, sorted(forms, key=len, reverse=True)))) if forms else None


class _Issued:
    """The OAuth tokens that this process has received since it started."""

    def __init__(self) -> None:
        self.pattern: re.Pattern[str] | None = None
        self._by_source: dict[str, list[str]] = {}

    def hide(self, source: str, secrets: set[str]) -> None:
        """From now on every Redactor hides these, and the last few that the same source had before."""
        known = self._by_source.get(source, [])
        if not secrets.issubset(known):
            self._by_source[source] = [*secrets, *[text for text in known if text not in secrets][:_OLD_KEPT]]
            self.pattern = _pattern_of(chain.from_iterable(self._by_source.values()))


_issued = _Issued()
hide_issued = _issued.hide


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._pattern = _pattern_of(secrets)

    def __call__(self, text: str) -> str:
        for pattern in filter(None, (_issued.pattern, self._pattern)):
            text = pattern.sub(HIDDEN, text)
        return text

    def within(self, value: Any) -> Any:
        """A JSON value with each of its strings redacted."""
        match value:
            case str():
                return self(value)
            case list():
                return [self.within(item) for item in value]
            case dict():
                return {self(key): self.within(member) for key, member in value.items()}
        return value
