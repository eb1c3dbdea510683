"""The Berkeley Function Calling Leaderboard's cases, on a bare host and through corral's chat route.

The cases and their checker are the Gorilla project's (UC Berkeley, Apache 2.0), from the package `bfcl-eval`.
"""

import asyncio
import json
import sys
import tempfile
import time
from collections import defaultdict
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace

import httpx

from corral.cli.connection import own_services
from corral.cli.evaluation.results import Outcome
from corral.common.config.loading import LiveConfig
from scripts.bench.agent.settings import NUM_CTX, OPTIONS, config_for
from scripts.parts.pypi import pypi_environment

KINDS = ["simple_python", "live_simple", "multiple", "parallel", "irrelevance"]
CASES_OF_EACH_KIND = 20
SAMPLES = {"bfcl-tuning": 0, "bfcl": 1}
"""Two samples with no case in common. corral is tuned on the first, and judged on the second."""

_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


@cache
def _package():
    environment = pypi_environment("bfcl-eval", "2026.3.23", "--no-deps")
    return next(environment.glob("lib/*/site-packages/bfcl_eval"))


@cache
def _checker():
    """Its table of models would import every vendor's client, and says only how names were changed."""
    sys.path.append(str(_package().parent))
    table = sys.modules["bfcl_eval.constants.model_config"] = ModuleType("model_config")
    table.MODEL_CONFIG_MAPPING = defaultdict(lambda: SimpleNamespace(underscore_to_dot=True))
    from bfcl_eval.constants.enums import Language
    from bfcl_eval.eval_checker.ast_eval.ast_checker import ast_checker

    return lambda case, calls: ast_checker(
        case["function"], calls, case["ground_truth"], Language.PYTHON, case["kind"], "model"
    )


def cases_of(sample):
    """Spread evenly over the odd lines of each file. The even lines are left for others to check with."""
    cases = []
    for kind in KINDS:
        file = _package() / "data" / f"BFCL_v4_{kind}.json"
        answers = file.parent / "possible_answer" / file.name
        truths = {each["id"]: each for each in _lines(answers)} if answers.exists() else {}
        odd = _lines(file)[::2]
        chosen = odd[SAMPLES[sample] :: len(odd) // CASES_OF_EACH_KIND][:CASES_OF_EACH_KIND]
        cases += [case | truths.get(case["id"], {}) | {"kind": kind} for case in chosen]
    return cases


def _lines(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def as_json_schema(node):
    fitted = node | {"type": _TYPES.get(node.get("type"), node.get("type", "string"))}
    if "properties" in node:
        fitted["properties"] = {name: as_json_schema(each) for name, each in node["properties"].items()}
    if "items" in node:
        fitted["items"] = as_json_schema(node["items"])
    return fitted


def _tools(case):
    return [
        {
            "type": "function",
            "function": {
                "name": each["name"].replace(".", "_"),
                "description": each["description"],
                "parameters": as_json_schema(each["parameters"]),
            },
        }
        for each in case["function"]
    ]


def problems_of(case, calls):
    if case["kind"] == "irrelevance":
        return ["it made a call"] if calls else []
    verdict = _checker()(case, calls)
    return [] if verdict["valid"] else [str(each) for each in verdict["error"]] or ["wrong"]


async def _attempt(http, case, model):
    body = {"model": model, "messages": case["question"][0], "tools": _tools(case)}
    began = time.monotonic()
    response = await http.post("/api/chat", json=body | {"options": OPTIONS | {"num_ctx": NUM_CTX}})
    lines = [json.loads(line) for line in response.text.split("\n") if line]
    messages = [line.get("message", {}) for line in lines]
    made = [call["function"] for message in messages for call in message.get("tool_calls", ())]
    calls = [{each["name"]: each["arguments"]} for each in made]
    return Outcome(
        model=model,
        suite="bfcl",
        id=case["id"],
        kind=case["kind"],
        input=case["question"][0][-1]["content"],
        problems=[line["error"] for line in lines if "error" in line] or problems_of(case, calls),
        answer="".join(message.get("content", "") for message in messages),
        trace=[json.dumps(call, ensure_ascii=False) for call in calls],
        tool_calls=len(calls),
        prompt_tokens=lines[-1].get("prompt_eval_count", 0),
        output_tokens=lines[-1].get("eval_count", 0),
        seconds=time.monotonic() - began,
    )


async def on_bare_host(cases, url, model, jobs=1):
    turns = asyncio.Semaphore(jobs)
    async with httpx.AsyncClient(base_url=url, timeout=None, trust_env=False) as http:

        async def attempt(case):
            async with turns:
                return await _attempt(http, case, model)

        for task in [asyncio.create_task(attempt(case)) for case in cases]:
            yield await task


async def through_corral(cases, url, model, jobs=1, guidance=None):
    with tempfile.TemporaryDirectory() as state:
        config = config_for(url, model, guidance, slots=jobs, state_dir=Path(state))
        async with own_services(LiveConfig(None, config), "agent") as client:
            async for outcome in on_bare_host(cases, client.url, model, jobs):
                yield outcome
