"""Finds and reads the config file, and follows its changes."""

import asyncio
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import structlog

from corral.api.errors import CorralError
from corral.common.config import Config
from corral.common.documents import read_document, validate_document
from corral.common.errors import invalid
from corral.common.secrets import SHORTEST_GUESS, is_secret_name

DEFAULT_PATH = Path("corral.yaml")
_RELOAD_SECONDS = 1.0
_VARIABLE = re.compile(r"\$(?P<escaped>\$)?\{(?:env:)?(?P<name>[A-Za-z_]\w*)(?::-(?P<fallback>[^}]*))?\}")

log = structlog.get_logger()


def find_config() -> Path | None:
    if named := os.environ.get("CORRAL_CONFIG"):
        return Path(named).expanduser()
    return DEFAULT_PATH if DEFAULT_PATH.exists() else None


def expand_variables(data: Any, environ: Mapping[str, str]) -> Any:
    """Fills in `${NAME}` and `${NAME:-fallback}`. It runs after parsing, so a value cannot add keys."""

    def value_of(match: re.Match[str]) -> str:
        if match["escaped"]:
            return match[0][1:]
        if match["fallback"] is not None:
            return environ.get(match["name"]) or match["fallback"]
        return environ[match["name"]]

    match data:
        case str():
            return _VARIABLE.sub(value_of, data)
        case list():
            return [expand_variables(item, environ) for item in data]
        case dict():
            return {key: expand_variables(value, environ) for key, value in data.items()}
    return data


def load_config(path: Path | None) -> Config:
    if path is None:
        return Config()
    written = read_document(path)
    try:
        data = expand_variables(written, os.environ)
    except KeyError as error:
        raise invalid(f"{path}: the variable {error} is not set; export it, or write its value.") from error
    config = validate_document(Config, data, path)
    named = {match["name"] for match in _VARIABLE.finditer(str(written)) if is_secret_name(match["name"])}
    secrets = [value for name in sorted(named) if len(value := os.environ.get(name, "")) >= SHORTEST_GUESS]
    return config.model_copy(update={"secrets": [*config.secrets, *secrets]})


class LiveConfig:
    """The config as its file now stands. An edit that breaks the file is logged, and changes nothing."""

    def __init__(self, path: Path | None, fixed: Config | None = None) -> None:
        self._path = path
        self._stamp = self._read_stamp()
        self.current = fixed or load_config(path)
        self._listeners: list[Callable[[Config], None]] = []

    def on_change(self, listener: Callable[[Config], None]) -> None:
        self._listeners.append(listener)

    def reload(self) -> None:
        try:
            config = load_config(self._path)
        except CorralError as error:
            log.error("config not reloaded", cause=error.message)
            return
        if self.current.teams and not config.teams:  # a half-saved file must not open the doors
            log.error("config not reloaded", cause="it has no teams any more; restart to run without keys")
            return
        self.current = config
        for listener in self._listeners:
            listener(config)
        log.info("config reloaded")

    async def follow(self) -> None:
        previous = self._stamp
        while True:
            await asyncio.sleep(_RELOAD_SECONDS)
            stamp = self._read_stamp()
            if stamp != self._stamp and stamp == previous:  # an editor may still be writing
                self._stamp = stamp
                self.reload()
            previous = stamp

    def _read_stamp(self) -> tuple[int, int] | None:
        if self._path is None or not self._path.exists():
            return None
        status = self._path.stat()
        return status.st_mtime_ns, status.st_size
