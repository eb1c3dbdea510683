"""Files under the configured folders."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from corral.broker.builtin.team_folders import TeamFolders
from corral.broker.folders import MOST_FILE_BYTES, files_below, inside, read_text
from corral.broker.tools import Arguments, Result, Tool, ToolError, takes, text
from corral.common.atomic_write import AtomicWrite
from corral.common.config.tools import FilesConfig
from corral.common.trust import current_caller

_MOST_ENTRIES, _MOST_MATCHES = 1000, 100
_SEARCH_SECONDS = 10
_AROUND_A_MATCH = 150


class Files:
    """With one folder, a path is relative to it. With several, it starts with a folder's name."""

    def __init__(self, config: FilesConfig, redact: Callable[[str], str], team: str) -> None:
        self._writable, self._redact = [*config.write, *config.shared], redact
        self._own = TeamFolders(config.write, team)
        self._roots: dict[str, Path] = {}
        folders = list(dict.fromkeys(folder.resolve() for folder in (*config.read, *self._writable)))
        for folder in folders:
            if not any(other != folder and inside(other, folder) for other in folders):
                name = folder.name
                while name in self._roots:
                    name += "_"
                self._roots[name] = folder

    def _find(self, written: str) -> tuple[Path, Path]:
        """The configured folder that holds the path, and where the file really is."""
        first, _, rest = written.removeprefix("./").partition("/")
        if len(self._roots) > 1 and first in self._roots:
            tries = [(self._roots[first], rest)]
        elif len(self._roots) == 1 or written.startswith("/"):
            tries = [(root, written) for root in self._roots.values()]
        else:
            raise ToolError(f"Start the path with one of: {', '.join(self._roots)}.")
        for root, relative in tries:
            if (path := inside(root, relative)) and (stored := self._own.stored(path)):
                return root, stored
        raise ToolError(f"'{written[:200]}' is hidden, or outside the folders that may be used.")

    def _shown(self, root: Path, path: Path) -> str:
        name = next(name for name, folder in self._roots.items() if folder == root)
        return str(Path(name if len(self._roots) > 1 else "", self._own.shown(path).relative_to(root)))

    def _starts(self, arguments: Arguments) -> list[tuple[Path, Path]]:
        written = arguments.get("path", "").strip()
        if written in ("", ".", "/"):
            return [self._find(str(root)) for root in self._roots.values()]
        root, path = self._find(written)
        if not (path.exists() or self._is_writable_folder(path)):
            raise ToolError(f"There is no folder '{written[:200]}'.")
        return [(root, path)]

    def _is_writable_folder(self, path: Path) -> bool:
        """Whether it is a configured writable folder, which need not exist before the first write."""
        return self._own.shown(path) in (folder.resolve() for folder in self._writable)

    def read(self, arguments: Arguments) -> Result:
        root, path = self._find(arguments["path"])
        shown = self._shown(root, path)
        return Result(read_text(path, shown) or "The file is empty.", sources=(shown,))

    def browse(self, arguments: Arguments) -> Result:
        entries = (
            self._shown(root, entry) + "/" * entry.is_dir()
            for root, folder in self._starts(arguments)
            for entry in (sorted(folder.iterdir()) if folder.is_dir() else [folder])
            if entry.exists() and inside(root, entry) and self._own.may_see(entry)
        )
        return _listing(entries, _MOST_ENTRIES, "The folder is empty.")

    def search(self, arguments: Arguments) -> Result:
        if not (wanted := arguments["text"].strip().lower()):
            raise ToolError("Give some text to search for.")
        return _listing(self._matches(wanted, arguments), _MOST_MATCHES, "No file has this text.")

    def _matches(self, wanted: str, arguments: Arguments) -> Iterator[str]:
        deadline = time.monotonic() + _SEARCH_SECONDS  # a thread cannot be cancelled
        for root, start in self._starts(arguments):
            for path in [start] if start.is_file() else files_below(start, root):
                if time.monotonic() > deadline:
                    yield f"[Stopped after {_SEARCH_SECONDS} s; name a smaller folder.]"
                    return
                if not self._own.may_see(path):
                    continue
                shown = self._shown(root, path)
                if wanted in path.name.lower():
                    yield shown
                with suppress(ToolError):
                    # Secrets are redacted before the search, or one could be guessed letter by letter.
                    for number, line in enumerate(self._redact(read_text(path, shown)).split("\n"), 1):
                        if (at := line.lower().find(wanted)) >= 0:
                            excerpt = line[max(at - _AROUND_A_MATCH, 0) : at + _AROUND_A_MATCH]
                            yield f"{shown}:{number}: {excerpt.strip()}"

    def write(self, arguments: Arguments) -> Result:
        root, path = self._find(arguments["path"])
        if not any(inside(folder, path) for folder in self._writable):
            folders = ", ".join(self._shown(*self._find(str(folder))) for folder in self._writable)
            raise ToolError(f"Files may be written only under: {folders}.")
        if len(content := arguments["content"].encode()) > MOST_FILE_BYTES:
            raise ToolError(f"The content is larger than {MOST_FILE_BYTES >> 20} MiB.")
        if path.is_dir() or self._is_writable_folder(path):
            raise ToolError("That is a folder; name a file.")
        with AtomicWrite(path) as writing:
            writing.file.write(content)
            writing.publish()
        return Result(f"Wrote {len(content)} bytes to {self._shown(root, path)}.")


def _listing(lines: Iterator[str], most: int, if_none: str) -> Result:
    first = list(islice(lines, most))
    return Result("\n".join([*first, *[f"[Only the first {most}.]"] * bool(next(lines, ""))]) or if_none)


def file_tools(config: FilesConfig, redact: Callable[[str], str], *, by_team: bool) -> list[Tool]:
    def in_thread(work: Callable[[Files, Arguments], Result]) -> Callable[[Arguments], Awaitable[Result]]:
        async def run(arguments: Arguments) -> Result:
            team = current_caller().team if by_team else ""
            try:
                return await asyncio.to_thread(lambda: work(Files(config, redact, team), arguments))
            except OSError as error:
                raise ToolError(f"{error.strerror}.") from error

        return run

    file, folder = text("The file."), text("A folder. Leave it out for all.")
    rows = [
        ("read_file", "Read a text file.", takes(path=file), Files.read),
        ("list_files", "List the files in a folder.", takes("path", path=folder), Files.browse),
        (
            "search_files",
            "Find the files and lines that hold a text.",
            takes("path", text=text("The exact words."), path=folder),
            Files.search,
        ),
    ]
    tools = [
        Tool(name, description, schema, in_thread(work), tags=("files",), read_only=True)
        for name, description, schema, work in rows
    ]
    if not (config.write or config.shared):
        return tools if config.read else []
    schema = takes(path=file, content=text("All that it is to hold."))
    description = "Write a text file, replacing it if it exists."
    return [*tools, Tool("write_file", description, schema, in_thread(Files.write), tags=("files",))]
