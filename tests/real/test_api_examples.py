"""Runs every example in docs/reference/api.md, with only its addresses changed."""

import asyncio
import os
import re
import sys
from asyncio.subprocess import PIPE
from pathlib import Path

import pytest

from scripts.parts.programs import program
from tests.fixtures.teams import teams_of

pytestmark = pytest.mark.real

PAGE = (Path(__file__).parents[2] / "docs/reference/api.md").read_text()
EXAMPLES = re.findall(r"```(sh|python)\n(.*?)```", PAGE, re.DOTALL)
STRICT_SHELL = ["bash", "-e", "-o", "pipefail", "-c"]


@pytest.mark.parametrize(("language", "code"), EXAMPLES, ids=range(len(EXAMPLES)))
async def test_an_example_works(start, ollama, tmp_path, language, code):
    ollama.add_model("qwen3.5:9b")
    stack = await start(teams=teams_of(red={}))
    code = code.replace("127.0.0.1:8080", stack.url.removeprefix("http://"))
    code = code.replace("127.0.0.1:50051", stack.grpc_target)
    (tmp_path / ".curlrc").write_text("fail-with-body\nsilent\n")
    path = f"{program('grpcurl').parent}{os.pathsep}{os.environ['PATH']}"
    environment = {"PATH": path, "CURL_HOME": str(tmp_path), "CORRAL_API_KEY": "red"}
    runner = STRICT_SHELL if language == "sh" else [sys.executable, "-c"]

    child = await asyncio.create_subprocess_exec(*runner, code, env=environment, stdout=PIPE, stderr=PIPE)
    stdout, stderr = await child.communicate()

    assert (child.returncode, bool(stdout), bool(ollama.requests)) == (0, True, True), stdout + stderr
