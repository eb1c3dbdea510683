"""Reads the code blocks of a page in the manual, and does what they say, as a reader would."""

import asyncio
import os
import re
import sys
from asyncio.subprocess import DEVNULL, PIPE, STDOUT
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(?:(?:Save this as|Add this to) `([^`]+)`:\n\n)?```(\w*)\n(.*?)```", re.DOTALL)
# A run exits with 3 when it needs an approval and has no terminal to ask in, and a batch when it has flags.
SHELL = """set -a -e -o pipefail
corral() { command corral "$@" || [ $? = 3 ]; }
curl() { command curl --silent --fail-with-body "$@"; }
trap 'env -0 > .environment' EXIT
"""


@dataclass(frozen=True)
class Block:
    file: str  # where the sentence before it says to save it, if anywhere
    language: str
    text: str


def blocks_of(text):
    return [Block(*found) for found in BLOCK.findall(text)]


def sections_of(page):
    """The text under each of the page's headings."""
    _, *parts = re.split(r"(?m)^## (.*)\n", (ROOT / page).read_text())
    return dict(zip(parts[::2], parts[1::2], strict=True))


def lines(text):
    return [line.rstrip() for line in text.strip().splitlines()]


class Reader:
    """Follows a page in the `corral` fixture's folder. `addresses` replaces the page's with the test's."""

    def __init__(self, page, corral, addresses=()):
        self._sections, self._corral, self._addresses = sections_of(page), corral, dict(addresses)
        self._environment = os.environ | corral.env
        self._config = corral.folder / "corral.yaml"
        self._config.write_text("listen: 127.0.0.1:0\ngrpc_listen: 127.0.0.1:0\n")
        self._server = None

    async def follow(self, step):
        """Does what the section with this number or heading says, and returns all that was printed."""
        (text,) = (text for title, text in self._sections.items() if title.split(". ")[0] == str(step))
        printed = []
        for block in blocks_of(text):
            config = self._config.read_text()
            printed.append(await self._do(block))
            if self._server and self._config.read_text() != config:
                await self._wait_for_reload()
        return "".join(printed)

    async def _do(self, block):
        text = block.text
        for documented, actual in self._addresses.items():
            text = text.replace(documented, actual)
        if block.file:
            path = self._corral.folder / block.file
            path.parent.mkdir(exist_ok=True)
            with path.open("a") as file:
                file.write(text)
            return ""
        if text == "corral serve\n":
            self._server, ready = await self._corral.serve()
            self._addresses["http://127.0.0.1:8080"] = self._environment["CORRAL_URL"] = ready["http"]
            return ""
        if block.language == "python":
            return await self._run(sys.executable, "-c", text)
        if block.language == "console":
            return "".join([await self._compare(each) for each in re.split(r"(?m)^\$ ", text)[1:]])
        assert block.language == "sh", f"The page does not say what to do with: {text}"
        return await self._shell(text)

    async def _compare(self, example):
        command, _, expected = example.partition("\n")
        printed = await self._shell(command)
        assert not expected or lines(printed) == lines(expected), command
        return printed

    async def _shell(self, script):
        """Variables that a script sets stay set, as they do in a terminal."""
        printed = await self._run("bash", "-c", SHELL + script)
        saved = (self._corral.folder / ".environment").read_text().split("\0")[:-1]
        self._environment = dict(each.split("=", 1) for each in saved)
        return printed

    async def _run(self, *command):
        child = await asyncio.create_subprocess_exec(
            *command,
            cwd=self._corral.folder,
            env=self._environment,
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=STDOUT,
        )
        printed = (await child.communicate())[0].decode()
        assert child.returncode == 0, f"{command[-1]}\n{printed}"
        return printed

    async def _wait_for_reload(self):
        async for line in self._server.stderr:
            assert b"config not reloaded" not in line, line
            if b"config reloaded" in line:
                return
        raise AssertionError("The server stopped.")
