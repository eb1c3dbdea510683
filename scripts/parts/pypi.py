"""Installs a package from PyPI apart from corral's own, once."""

import subprocess
import sys
from pathlib import Path

from scripts.parts.cache import PartError, cache_folder, locked, say


def pypi_environment(package: str, version: str, *options: str) -> Path:
    """A virtual environment with the package. `options` go to `uv pip install`."""
    folder = cache_folder("pypi") / f"{package}-{version}"
    installed = folder / ".installed"
    with locked(package):
        if not installed.exists():
            say(f"Downloading {package} from PyPI into {folder}.")
            _uv("venv", "--allow-existing", "--python", sys.executable, folder)
            _uv("pip", "install", "--python", folder, f"{package}=={version}", *options)
            installed.touch()
    return folder


def _uv(*arguments: str | Path) -> None:
    done = subprocess.run([sys.executable, "-m", "uv", *arguments], capture_output=True, text=True)
    if done.returncode:
        raise PartError(f"uv {arguments[0]} failed: {done.stderr[-500:]}")
