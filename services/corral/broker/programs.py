"""Finds the programs that the config names."""

import os
import shutil
import sys
from pathlib import Path

from corral.broker.tools import ToolError


def find_program(command: str, search_path: str | None, cwd: Path) -> str:
    """The program's path: on PATH, else beside corral's interpreter, as in a venv that is not activated."""
    if not cwd.is_dir():
        raise ToolError(f"There is no folder {cwd}; check `cwd`.")
    if "/" in command:
        command = str(cwd / Path(command).expanduser())
    folders = [search_path or os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)]
    if found := shutil.which(command, path=os.pathsep.join(folders)):
        return found
    if Path(command).is_file():
        raise ToolError(f"'{command}' cannot be run; make it executable, and give its path.")
    if " " in command:
        raise ToolError(f"There is no program '{command}'; list its arguments apart from it.")
    raise ToolError(f"There is no program '{command}'; install it, or give its full path.")
