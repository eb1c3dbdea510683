"""Maps each writable FOLDER to FOLDER/TEAM, so that a team sees only its own files there."""

import os
from collections.abc import Iterable
from pathlib import Path

from corral.broker.folders import inside


class TeamFolders:
    def __init__(self, folders: Iterable[Path], team: str) -> None:
        """With an empty `team`, the folders are used as they are."""
        self._team = team
        self._folders = sorted(folder.resolve() for folder in folders) if team else []  # outer ones first

    def _folder_of(self, path: Path) -> Path | None:
        return next((folder for folder in self._folders if path.is_relative_to(folder)), None)

    def stored(self, path: Path) -> Path | None:
        """Where the team's file of this path is. None if a link leads out of its subfolder."""
        folder = self._folder_of(path)
        return inside(folder / self._team, path.relative_to(folder)) if folder else path

    def shown(self, stored: Path) -> Path:
        folder = self._folder_of(stored)
        return folder.joinpath(*stored.relative_to(folder).parts[1:]) if folder else stored

    def may_see(self, stored: Path) -> bool:
        """False for another team's file, and for a link to one or in place of one."""
        return all(
            (folder := self._folder_of(path)) in (None, path) or path.is_relative_to(f"{folder}/{self._team}")
            for path in (stored, Path(os.path.realpath(stored)))
        )
