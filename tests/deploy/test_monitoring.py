"""The metrics, the alert rules and the dashboard, against Prometheus's own programs."""

import asyncio
import itertools
import json
import math
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import yaml

from corral.client import Client
from corral.hosting.catalog import SERVICES
from scripts.chaos import cluster
from scripts.parts.processes import free_port, running
from scripts.parts.programs import program
from tests.fakes.mcp_server import mcp_server
from tests.fakes.ollama import calls, fails, says
from tests.fixtures.fleet import hosts_config
from tests.fixtures.stack import until
from tests.fixtures.teams import key_of, teams_of

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "deploy/prometheus/alerts.yml"
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
PANELS = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]
QUERIES = [
    target["expr"].replace("$__rate_interval", "1m") for p in PANELS for target in p.get("targets", ())
]


def promtool(*arguments, stdin=None):
    done = subprocess.run([program("promtool"), *arguments], input=stdin, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_the_manual_says_what_to_do_for_each_alert():
    manual = (ROOT / "docs/reference/operations.md").read_text()
    assert set(re.findall(r"^\| `(Corral\w+)`", manual, re.MULTILINE)) == {rule["alert"] for rule in RULES}


@pytest.mark.real
def test_each_alert_fires_for_its_fault_only():
    for arguments in (
        ("check", "config", ALERTS.with_name("prometheus.yml")),
        ("test", "rules", Path(__file__).with_name("alerts_test.yml")),
    ):
        code, said = promtool(*arguments)
        assert code == 0, said


def clumsy(body):
    """A call that has to be corrected, then one that has to be salvaged, then an answer."""
    if not body.get("tools") or any(m["role"] == "tool" and m["content"] == "5" for m in body["messages"]):
        return "It is 5."
    if body["messages"][-1]["content"].startswith("Add 2 and 3"):
        return calls("add", a="two")
    return says('<tool_call>{"name": "add", "arguments": {"a": 2, "b": 3}}</tool_call>')


async def keep_busy(url):
    body = {"model": "small", "messages": [{"role": "user", "content": "Hi."}], "stream": False}
    async with Client(url, api_key="red") as red, httpx.AsyncClient(base_url=url, trust_env=False) as http:
        for number in itertools.count():
            # A prompt that was sent before is a repeat, and would not count as a follow-up.
            await red.run(f"Add 2 and 3, for order {number}.")
            await http.post("/api/chat", json=body, headers=key_of("red") | {"Corral-Reuse": "true"})
            await http.post("/api/chat", json=body, headers=key_of("blue"))


@pytest.mark.real
async def test_every_query_has_data_from_a_fleet_under_load(new_host, postgres_url, tmp_path):
    broken = await new_host(reply=lambda _: fails(500, "the runner died"))
    sound = await new_host(reply=clumsy, token_seconds=0.001)
    first, second = hosts_config([broken, sound])
    settings = {
        "hosts": [first | {"priority": 1}, second],
        "database": postgres_url,
        "gateway": {"policy": "least_inflight"},
    }
    settings |= {
        "teams": teams_of(
            red={"admin": True}, blue={"calls_per_minute": 1, "budget": {"tokens": 1000, "per": "day"}}
        ),
        "mcpServers": {"kit": mcp_server("add")},
    }
    processes = cluster.configure(tmp_path, {name: [name] for name in SERVICES}, settings)
    targets, address = [process.metrics for process in processes.values()], f"127.0.0.1:{free_port()}"
    job = {"job_name": "corral", "scrape_interval": "1s", "static_configs": [{"targets": targets}]}
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump({"scrape_configs": [job]}))
    prometheus = [program("prometheus"), f"--web.listen-address={address}"]

    async with httpx.AsyncClient(base_url=f"http://{address}/api/v1", trust_env=False) as http:

        async def values(query):
            found = (
                (await http.get("/query", params={"query": query}))
                .raise_for_status()
                .json()["data"]["result"]
            )
            return [value for each in found if math.isfinite(value := float(each["value"][1]))]

        async def all_have_data():
            empty[:] = [query for query in QUERIES if not await values(query)]
            return not empty or await asyncio.sleep(1)

        empty, load = [], None
        try:
            await asyncio.gather(*(process.start() for process in processes.values()))
            with ExitStack() as exits:
                log = tmp_path / "prometheus.log"
                exits.enter_context(
                    running(prometheus, lambda: "ready to receive" in log.read_text(), log, cwd=tmp_path)
                )
                load = asyncio.ensure_future(keep_busy(processes["edge"].url))
                await asyncio.wait([asyncio.ensure_future(until(all_have_data, 50))])
                assert empty == []
                assert await values("sum(corral_slots)") == [2]
                for name in {name for rule in RULES for name in re.findall(r"corral_\w+", rule["expr"])}:
                    assert await values(name), name
            for url in (processes["edge"].url, *(process.probes for process in processes.values())):
                text = (await http.get(f"{url}/metrics", headers=key_of("red"))).text
                assert promtool("check", "metrics", stdin=text) == (0, "")
            at_the_edge = await http.get(f"{processes['edge'].url}/metrics", headers=key_of("red"))
            assert 'corral_slots{host="gpu-2"} 1.0' in at_the_edge.text
        finally:
            if load:
                load.cancel()
            await asyncio.gather(*(process.stop() for process in processes.values()))
