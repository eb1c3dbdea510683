"""Installs a program from npm, once."""

import os
import subprocess
from pathlib import Path

from scripts.parts.cache import PartError, cache_folder, locked, say
from scripts.parts.programs import program


def npm_command(package: str, version: str, executable: str) -> list[str]:
    node, folder = program("nodejs"), cache_folder("npm", f"{executable}-{version}")
    script = folder / "node_modules" / ".bin" / executable
    with locked(executable):
        if not script.exists():
            say(f"Downloading {package} from npm into {folder}.")
            _install(f"{package}@{version}", folder, node)
    return [str(node), str(script)]


def _install(package: str, folder: Path, node: Path) -> None:
    done = subprocess.run(
        ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", folder, package],
        env=os.environ | {"PATH": f"{node.parent}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise PartError(f"Could not install {package}: {done.stderr[-500:]}")
