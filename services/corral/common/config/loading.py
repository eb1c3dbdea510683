"""Finds and reads the config file, and follows its changes."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

import structlog

from corral.api.errors import CorralError
from corral.common.config import Config
from corral.common.config.variables import Variables
from corral.common.yaml_files import read_document, validate_document

DEFAULT_PATH = Path("corral.yaml")
_RELOAD_SECONDS = 1.0

log = structlog.get_logger()


def find_config() -> Path | None:
    if named := os.environ.get("CORRAL_CONFIG"):
        return Path(named).expanduser()
    return DEFAULT_PATH if DEFAULT_PATH.exists() else None


def load_config(path: Path | None) -> Config:
    if path is None:
        return Config()
    variables = Variables(path, os.environ)
    config = validate_document(Config, variables.expand(read_document(path)), path)
    return config.model_copy(update={"secrets": [*config.secrets, *sorted(variables.secrets)]})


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
        if self.current.teams and not config.teams:  # a half-saved file must not turn authentication off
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
        if self._path is None:
            return None
        try:
            status = self._path.stat()
        except OSError:  # an editor may have moved it away to save it; loading names any lasting cause
            return None
        return status.st_mtime_ns, status.st_size
