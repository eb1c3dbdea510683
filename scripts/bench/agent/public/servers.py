"""How each public server is installed, given its data, and read afterwards."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from scripts.parts.npm import npm_command
from scripts.parts.pypi import pypi_environment

State = dict[str, str]


@dataclass(frozen=True)
class Server:
    launch: Callable[[Path], tuple[list[str], dict[str, str]]]
    """The command and its variables, for data in this folder."""
    read_state: Callable[[Path], State]
    set_up: Callable[[Path], None] = lambda folder: None
    """Runs after the suite's `files` have been written."""


def _reference(name):
    return npm_command(f"@modelcontextprotocol/server-{name}", "2026.8.31", f"mcp-server-{name}")


def _from_pypi(package, version):
    return str(pypi_environment(package, version, "--compile-bytecode", "mcp<2") / "bin" / package)


def _beside_python(command):
    return str(Path(sys.executable).with_name(command))


def _files(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_text() if path.is_file() else "folder"
        for path in folder.rglob("*")
    }


def _graph(folder):
    state = {}
    for line in filter(None, (folder / "memory.jsonl").read_text().splitlines()):
        each = json.loads(line)
        if each["type"] == "entity":
            state[each["name"]] = "; ".join([each["entityType"], *each["observations"]])
        else:
            state[f"{each['from']} > {each['to']}"] = each["relationType"]
    return state


def _git(folder, *arguments, author="Ines Varga", date="2026-03-02T09:00:00+00:00"):
    variables = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_AUTHOR_NAME": author}
    variables |= {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    command = ["git", "-C", folder, *arguments]
    return subprocess.run(command, env=os.environ | variables, check=True, capture_output=True, text=True)


def _make_repository(folder):
    _git(folder, "init", "--initial-branch", "main")
    _git(folder, "config", "user.name", "Ines Varga")
    _git(folder, "config", "user.email", "dev@example.org")
    _git(folder, "add", "README.md", "prices.py")
    _git(folder, "commit", "-m", "Start the shop")
    _git(folder, "branch", "hotfix")
    _git(folder, "add", "cart.py")
    _git(folder, "commit", "-m", "Add the basket", author="Tomas Okafor", date="2026-03-05T14:00:00+00:00")
    _git(folder, "add", "notes.txt")
    (folder / "prices.py").write_text("VAT = 21\n")


def _repository(folder):
    def ask(*arguments):
        return _git(folder, *arguments).stdout.strip()

    branches = ask("for-each-ref", "--format=%(refname:short) %(subject)", "refs/heads").splitlines()
    state = {f"branch {name}": subject for name, _, subject in (line.partition(" ") for line in branches)}
    staged = {f"staged {name}": "yes" for name in ask("diff", "--cached", "--name-only").splitlines()}
    return state | staged | {"head": ask("branch", "--show-current")}


def _make_database(folder):
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript((folder / "shop.sql").read_text())


def _database(folder):
    state = {}
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        for table, sql in database.execute("select name, sql from sqlite_master where type = 'table'"):
            if not table.startswith("sqlite_"):
                state[table] = sql
                for number, *row in database.execute(f'select rowid, * from "{table}"'):
                    state[f"{table} {number}"] = "|".join(map(str, row))
    return state


def _todos(folder):
    """By each item's first word, since the server writes its file in an order of its own."""
    lines = [line for name in ("todo.txt", "done.txt") for line in (folder / name).read_text().splitlines()]
    # It writes each tag twice, and a finished item to both files.
    items = {tuple(dict.fromkeys(re.sub(r"\d{4}-\d\d-\d\d", "", line).split())) for line in lines if line}
    state = {}
    for words in sorted(items):
        first = next((word for word in words if word != "x" and word[0] != "("), "").lower()
        state[first + "'" * (first in state)] = " ".join(words)
    return state


SERVERS = {
    "files": Server(lambda folder: ([*_reference("filesystem"), str(folder)], {}), _files),
    "graph": Server(
        lambda folder: (_reference("memory"), {"MEMORY_FILE_PATH": str(folder / "memory.jsonl")}), _graph
    ),
    "git": Server(
        lambda folder: ([_beside_python("mcp-server-git"), "--repository", str(folder)], {}),
        _repository,
        _make_repository,
    ),
    "sqlite": Server(
        lambda folder: (
            [_from_pypi("mcp-server-sqlite", "2025.4.25"), "--db-path", str(folder / "shop.db")],
            {},
        ),
        _database,
        _make_database,
    ),
    "time": Server(
        lambda folder: ([_beside_python("mcp-server-time"), "--local-timezone", "UTC"], {}), _files
    ),
    "todo": Server(
        lambda folder: ([_from_pypi("todo-txt-mcp", "1.0.2"), str(folder / "todo.txt")], {}), _todos
    ),
    "bank": Server(
        lambda folder: (
            npm_command("@allpepper/memory-bank-mcp", "0.2.2", "mcp-server-memory-bank"),
            {"MEMORY_BANK_ROOT": str(folder)},
        ),
        _files,
    ),
}
