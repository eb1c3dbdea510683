"""schemathesis sends what the OpenAPI document allows, and much that it does not."""

import asyncio
import os
from asyncio.subprocess import PIPE, STDOUT

import pytest

from corral.common.metrics import REGISTRY
from tests.fakes.mcp_server import mcp_server
from tests.fakes.ollama import embedding_model
from tests.fixtures.command import BIN

pytestmark = pytest.mark.real

# A 502 or a 503 is corral's word about a host, and no fault of its own.
SETTINGS = """
[checks.not_a_server_error]
expected-statuses = ["2xx", "3xx", "4xx", "502", "503"]
"""


def served(status=None):
    samples = [
        s for family in REGISTRY.collect() for s in family.samples if s.name == "corral_http_requests_total"
    ]
    return sum(sample.value for sample in samples if status in (None, sample.labels["status"]))


async def test_no_request_is_a_500(start, ollama, postgres_url, tmp_path):
    """On PostgreSQL, which refuses more values than SQLite does."""
    ollama.add_model("qwen3.5:9b")
    ollama.add_model(embedding_model("all-minilm"))
    stack = await start(database=postgres_url, mcpServers={"kit": mcp_server("add")})
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)
    options = "--checks not_a_server_error --max-examples 10 --seed 1 --phases examples,coverage,fuzzing"
    options += " --suppress-health-check too_slow"
    before = served(), served("500")

    child = await asyncio.create_subprocess_exec(
        BIN / "schemathesis", "run", f"{stack.url}/openapi.json", *options.split(),
        cwd=tmp_path, stdout=PIPE, stderr=STDOUT,
        env=os.environ | {"PYTHONHASHSEED": "0"},  # the order of sets must not vary the seeded requests
    )  # fmt: skip
    report, _ = await child.communicate()

    assert child.returncode == 0, report.decode()
    assert (served() - before[0] > 1000, served("500")) == (True, before[1])
