"""Finds a program on PATH, or installs it from conda-forge. As a command, prints the program's path."""

import argparse
import asyncio
import shutil
import subprocess
import sys
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import rattler

from scripts.parts.cache import PartError, cache_folder, locked, say


def has_pgvector(postgres: Path) -> bool:
    pg_config = postgres.resolve().with_name("pg_config")
    if not pg_config.exists():
        return False
    share = subprocess.run([pg_config, "--sharedir"], capture_output=True, text=True).stdout.strip()
    return Path(share, "extension", "vector.control").exists()


@dataclass(frozen=True)
class Program:
    executable: str  # within a conda prefix
    specs: tuple[str, ...]
    is_suitable: Callable[[Path], bool] = lambda found_on_path: True
    debian_package: str = ""
    """The Debian package, if conda-forge lacks it. It is unpacked and not installed, so no daemon starts."""
    comes_with: str = ""
    """Another program of the same package, whose installation it shares."""


PROGRAMS = {
    "buf": Program("bin/buf", ("buf",)),
    "docker-compose": Program("bin/docker-compose", ("docker-compose",)),
    "etcd": Program("bin/etcd", ("etcd",)),
    "grpcurl": Program("bin/grpcurl", ("grpcurl",)),
    "helm": Program("bin/helm", ("kubernetes-helm",)),
    "kube-apiserver": Program("bin/kube-apiserver", ("kubernetes-server",)),
    "llama-quantize": Program("bin/llama-quantize", ("llama.cpp * cpu*",)),
    "llama-server": Program("bin/llama-server", ("llama.cpp * cpu*",), comes_with="llama-quantize"),
    "nginx": Program("bin/nginx", ("nginx",)),
    "nodejs": Program("bin/node", ("nodejs",)),
    "ollama": Program("bin/ollama", ("ollama * cpu*",)),
    "postgres": Program("bin/postgres", ("postgresql", "pgvector"), is_suitable=has_pgvector),
    "prometheus": Program("bin/prometheus", ("prometheus",)),
    "promtool": Program("usr/bin/promtool", (), debian_package="prometheus"),
}


def program(name: str) -> Path:
    """The program's path. Only the first call for a program that is not on PATH uses the network."""
    row = PROGRAMS[name]
    found = shutil.which(Path(row.executable).name)
    if found and row.is_suitable(Path(found)):
        return Path(found)
    name = row.comes_with or name
    prefix = cache_folder("programs") / name
    installed = prefix / ".installed"
    with locked(name):
        if not installed.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            _unpack_debian(name, prefix) if row.debian_package else _run(name, _download(name, prefix))
            installed.touch()
    return prefix / row.executable


def copy_of_program(name: str, prefix: Path) -> Path:
    """Installs a cached program again elsewhere. A plain copy would keep paths into the cache."""
    files = (cache_folder("programs") / name).glob("conda-meta/*.json")
    _run(name, _install([rattler.PrefixRecord.from_path(file) for file in files], prefix))
    return prefix / PROGRAMS[name].executable


def _unpack_debian(name: str, prefix: Path) -> None:
    prefix.mkdir()
    try:
        download = ["apt-get", "download", PROGRAMS[name].debian_package]
        subprocess.run(download, cwd=prefix, check=True, capture_output=True)
        subprocess.run(["dpkg", "--extract", *prefix.glob("*.deb"), prefix], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise PartError(
            f"Could not get {name} with apt-get. Install it yourself and put it on PATH."
        ) from error


def _run(name: str, installation: Coroutine[None, None, None]) -> None:
    try:
        with ThreadPoolExecutor() as thread:  # the caller may be inside an event loop
            thread.submit(asyncio.run, installation).result()
    except Exception as error:  # rattler's errors have no common base
        raise PartError(
            f"Could not install {name} from conda-forge: {' '.join(str(error).split())}. "
            "Check the network, or install it yourself and put it on PATH."
        ) from error


async def _download(name: str, prefix: Path) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        PROGRAMS[name].specs,
        gateway=rattler.Gateway(cache_dir=cache_folder("conda", "index")),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    say(f"Downloading {name} from conda-forge ({megabytes:.0f} MB) into {prefix}.")
    await _install(records, prefix)


async def _install(records: Sequence[rattler.RepoDataRecord], prefix: Path) -> None:
    packages = cache_folder("conda", "packages")
    await rattler.install(list(records), prefix, cache_dir=packages, show_progress=sys.stderr.isatty())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=PROGRAMS)
    try:
        print(program(parser.parse_args().name))
    except PartError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
