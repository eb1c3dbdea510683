"""Shows a team its own subfolder, FOLDER/TEAM, in the place of each folder that it may write in."""

import os
from collections.abc import Iterable
from pathlib import Path

from corral.broker.folders import inside


class TeamFolders:
    def __init__(self, folders: Iterable[Path], team: str) -> None:
        """With an empty `team`, the folders are used as they are."""
        self._team = team
        self._folders = sorted(folder.resolve() for folder in folders) if team else []  # outer ones first

    def _around(self, path: Path) -> Path | None:
        return next((folder for folder in self._folders if path.is_relative_to(folder)), None)

    def stored(self, path: Path) -> Path | None:
        """Where the team's file of this path is. None if a link leads out of its subfolder."""
        folder = self._around(path)
        return inside(folder / self._team, path.relative_to(folder)) if folder else path

    def shown(self, stored: Path) -> Path:
        folder = self._around(stored)
        return folder.joinpath(*stored.relative_to(folder).parts[1:]) if folder else stored

    def may_see(self, stored: Path) -> bool:
        """False for another team's file, and for a link to one or in place of one."""
        return all(
            (folder := self._around(path)) in (None, path) or path.is_relative_to(f"{folder}/{self._team}")
            for path in (stored, Path(os.path.realpath(stored)))
        )
