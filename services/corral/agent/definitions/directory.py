"""Finds the agents that a team may use. Of two with one name, the config's wins over the team's own."""

import re
from collections.abc import Collection

from corral.agent.definitions import store
from corral.agent.definitions.store import AgentVersion
from corral.api.agents import MOST_LEVELS
from corral.api.errors import CorralError
from corral.common.config import Config
from corral.common.errors import not_found
from corral.common.runtime import Runtime

_REFERENCE = re.compile(r"([\w-]+)(?:@([0-9]{1,9}))?")


def no_agent(name: str) -> CorralError:
    return not_found(f"There is no agent '{name[:80]}'; `corral agents` lists them.")


class AgentDirectory:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._database = runtime, runtime.database
        self._followed: tuple[Config | None, dict[str, AgentVersion]] = None, {}

    async def follow_config(self) -> None:
        """Makes a version of each of the config's agents that has changed."""
        if (config := self._runtime.config) is not self._followed[0]:
            versions = await self._database.write(store.follow_config, config.agents) if config.agents else {}
            self._followed = config, versions

    async def _configured(self, team: str) -> dict[str, AgentVersion]:
        await self.follow_config()
        config, versions = self._followed
        return {name: versions[name] for name in config.agents_for(team)} if config else {}

    async def of_team(self, team: str) -> list[AgentVersion]:
        found = await self._database.read(store.newest, team) | await self._configured(team)
        return [found[name] for name in sorted(found)]

    async def among(self, team: str, names: Collection[str]) -> dict[str, AgentVersion]:
        """The newest version of each named agent. Names that match no agent are left out."""
        found = {name: each for name, each in (await self._configured(team)).items() if name in names}
        if missing := set(names) - found.keys():
            found |= await self._database.read(store.newest, team, missing)
        return found

    async def get(self, team: str, reference: str) -> AgentVersion:
        """The agent that `reference` names, as `NAME` or `NAME@VERSION`."""
        if not (parts := _REFERENCE.fullmatch(reference)):
            raise no_agent(reference)
        name, number = parts.groups()
        if not (newest := (await self.among(team, [name])).get(name)):
            raise no_agent(name)
        if number is None or int(number) == newest.number:
            return newest
        found = await self._database.read(store.versions, team, newest, int(number) + 1, 1)
        if found and found[0].number == int(number):
            return found[0]
        raise not_found(f"The agent '{name}' has no version {number}; `corral agents versions` lists them.")

    async def reachable(self, team: str, names: Collection[str]) -> dict[str, AgentVersion]:
        """These agents, those that they name, and so on, as deep as a task may be handed down."""
        found: dict[str, AgentVersion] = {}
        for _ in range(MOST_LEVELS):
            found |= (level := await self.among(team, names))
            names = {name for each in level.values() for name in each.settings.agents or ()} - found.keys()
        return found
