"""Everything that the broker can offer just now. A new source of tools is one more entry in `_gather`."""

import asyncio
import time
from collections.abc import Sequence
from functools import reduce

from corral.broker.builtin.arithmetic import CALCULATE
from corral.broker.builtin.clock import CURRENT_TIME
from corral.broker.builtin.files import file_tools
from corral.broker.builtin.web import web_tools
from corral.broker.commands.running import command_tools
from corral.broker.long_results import READ_MORE
from corral.broker.registry import allowed, register
from corral.broker.scope import lists_of, tools_in_scope
from corral.broker.servers.pool import ServerPool
from corral.broker.skills.library import SkillLibrary, scan
from corral.broker.skills.tools import skill_tools
from corral.broker.tools import Tool
from corral.common.config import Config
from corral.common.config.loading import LiveConfig
from corral.common.config.server import DEFAULT_TEAM, Team
from corral.common.secrets import Redactor, secrets_of
from corral.common.trust import current_caller

_RESCAN_SECONDS = 2
_REMOVED = Team(tools=[], skills=[])


class Catalog:
    def __init__(self, live_config: LiveConfig, pool: ServerPool, fixed: Sequence[Tool]) -> None:
        self.pool, self._fixed = pool, fixed
        self._library = SkillLibrary()
        self._secrets: set[str] = set()
        self._tools: dict[str, Tool] = {}
        self._made_from: tuple[object, ...] = ()
        self._configure(live_config.current)
        live_config.on_change(self._configure)

    def _configure(self, config: Config) -> None:
        self.config, self._scanned_at = config, float("-inf")
        self._secrets |= secrets_of(config)  # a call that is under way may still have an old one
        self.redact = Redactor(self._secrets)
        self.pool.configure(config.mcp_servers)

    async def _rescan(self) -> None:
        if time.monotonic() - self._scanned_at > _RESCAN_SECONDS:
            library = (
                await asyncio.to_thread(scan, self.config.skills) if self.config.skills else SkillLibrary()
            )
            self._scanned_at = time.monotonic()
            if library != self._library:
                self._library = library

    async def library(self) -> SkillLibrary:
        """The skills that the caller's team, and its run, may use."""
        await self._rescan()
        return self._callers_library()

    def _callers_library(self) -> SkillLibrary:
        return reduce(SkillLibrary.only, lists_of("skills"), self._library.only(self._team.skills))

    @property
    def _team(self) -> Team:
        """The caller's allow-lists.

        A removed team may use nothing; the default team is the CLI's, and stays.
        """
        name, teams = current_caller().team, self.config.teams
        return _REMOVED if teams and name not in (*teams, DEFAULT_TEAM) else self.config.team(name)

    @property
    def allow_list(self) -> list[str] | None:
        patterns = self._team.tools
        return None if patterns is None else [*patterns, READ_MORE]

    async def tools(self) -> dict[str, Tool]:
        """The tools that the caller's team, and its run, may use."""
        await self.pool.warmed_up()
        await self._rescan()
        sources = (self.config, self._library, *(each.offers for each in self.pool.servers.values()))
        if sources != self._made_from:  # which is quick while they are the same objects
            self._tools, self._made_from = self._gather(), sources
        return tools_in_scope(allowed(self._tools, self.allow_list), always=READ_MORE)

    def _gather(self) -> dict[str, Tool]:
        config = self.config
        own = [
            *(skill_tools(self._callers_library) if self._library.skills else ()),
            *file_tools(config.files, self.redact, by_team=bool(config.teams)),
            *web_tools(config.fetch),
            CURRENT_TIME,
            CALCULATE,
            *self._fixed,
        ]
        return register(own, [*command_tools(config.commands), *self.pool.tools()], config.tools)
