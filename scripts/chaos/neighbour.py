"""One team sends the costliest requests that it can while another chats, with each process held to 1 GiB."""

import argparse
import asyncio
import json
import sys
import time
from asyncio.subprocess import PIPE
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
import psutil

from corral.common.tasks import in_background
from scripts.chaos import cluster, noise
from scripts.chaos.command import run_test
from scripts.chaos.memory import MemoryCap
from scripts.parts.postgres import running_postgres
from tests.fakes.mcp_server import mcp_server
from tests.fakes.ollama import FakeOllama, calls, says, streams
from tests.fixtures.fleet import Gate
from tests.fixtures.teams import key_of, teams_of

CAP_BYTES = 1 << 30
TOKEN_SECONDS, ANSWER = 0.01, " ".join(["word"] * 20)
CHATTERS, LONGEST_CALL_SECONDS = 4, 60
_REST = "Rest a moment."
_BROKEN = {"500", "502", "503", "INTERNAL", "UNKNOWN", "UNAVAILABLE"}


def reply_to(body):
    asked = next(each["content"] for each in body["messages"] if each["role"] == "user")
    if asked.startswith(noise.SAY):
        text = asked.removeprefix(noise.SAY)
        takes = [each for each in body.get("tools", ()) if each["function"]["name"] == "take"]
        return calls("take", **json.loads(text)) if takes else streams(text)
    if asked == noise.GO_ON:
        return streams(*["x" * 100_000] * 60)  # more than the sockets hold
    if asked == _REST and body["messages"][-1]["role"] != "tool":
        return calls("sleep", seconds=0)
    return says(ANSWER)


@dataclass
class Site:
    url: str
    grpc_target: str
    cap: MemoryCap


@asynccontextmanager
async def site(folder, *, apart):
    """Both teams share the host of `small`. That of `stuck` never answers, so that calls wait for it."""
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        shared = await enter(FakeOllama("small", reply=reply_to, token_seconds=TOKEN_SECONDS, record=False))
        stuck = await enter(FakeOllama("stuck", hook=Gate(), record=False))
        settings = {
            "hosts": [{"name": "shared", "url": shared.url, "slots": 8}, {"name": "stuck", "url": stuck.url}],
            "models": {"default": "small"},
            "teams": teams_of(quiet={}, noisy={}),
            "mcpServers": {"kit": mcp_server("sleep")},
        }
        if apart:
            settings["database"] = stack.enter_context(
                stack.enter_context(running_postgres()).fresh_database()
            )
        processes = cluster.configure(folder, cluster.APART if apart else cluster.TOGETHER, settings)
        for process in processes.values():
            stack.push_async_callback(process.stop)
        await asyncio.gather(*(process.start() for process in processes.values()))
        commands = {child: child.cmdline() for child in psutil.Process().children()}
        servers = {Path(command[-1]).stem: child for child, command in commands.items() if "serve" in command}
        await enter(in_background((cap := MemoryCap(servers, CAP_BYTES)).enforce()))
        first_with = {service: each for each in reversed(processes.values()) for service in each.services}
        yield Site(first_with["edge"].url, first_with["gateway"].grpc, cap)


@dataclass
class Calls:
    seconds: dict = field(default_factory=lambda: defaultdict(list))
    """By kind, of those that were answered."""
    losses: list = field(default_factory=list)


async def quiet_team(url, seconds):
    """Some chat, one after another. One more makes runs, with the tool that the neighbour keeps busy."""
    made, ends_at = Calls(), time.monotonic() + seconds
    chat = {"model": "small", "messages": [{"role": "user", "content": "Hello."}], "stream": False}

    async def keep_calling(http, kind, path, body):
        while (began := time.monotonic()) < ends_at:
            try:
                async with http.post(path, json=body) as response:
                    answer = await response.text()
            except (aiohttp.ClientError, TimeoutError) as error:
                answer = repr(error)
            if ANSWER in answer and (kind == "chat" or "Awake." in answer):
                made.seconds[kind].append(time.monotonic() - began)
            else:
                made.losses.append(f"A {kind} of the quiet team was lost: {answer[:300]}")
                await asyncio.sleep(1)

    timeout = aiohttp.ClientTimeout(LONGEST_CALL_SECONDS)
    async with aiohttp.ClientSession(url, headers=key_of("quiet"), timeout=timeout) as http:
        chats = [keep_calling(http, "chat", "/api/chat", chat) for _ in range(CHATTERS)]
        await asyncio.gather(*chats, keep_calling(http, "run", "/v1/runs", {"input": _REST}))
    return made


async def beside_noise(where, seconds):
    """The quiet team's calls, and how each kind of noise was answered."""
    command = [sys.executable, "-m", noise.__name__, where.url, where.grpc_target]
    child = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE)
    try:
        await child.stdout.readline()
        made = await quiet_team(where.url, seconds)
    finally:
        answers, _ = await child.communicate(b"\n")
    where.cap.look()
    return made, json.loads(answers)


def breaches(made, answers, cap):
    yield from made.losses
    yield from (f"The process {name} died, at {cap.peaks[name] >> 20} MiB." for name in sorted(cap.dead))
    for kind, counts in answers.items():
        yield from (f"The noisy team's {kind} got {status}." for status in counts.keys() & _BROKEN)


async def check(options, folder):
    async with site(folder, apart=not options.sqlite) as where:
        made, answers = await beside_noise(where, options.seconds)
    for kind, counts in sorted(answers.items()):
        print(
            f"Noise, {kind}: {', '.join(f'{count} x {status}' for status, count in sorted(counts.items()))}."
        )
    for kind, seconds in sorted(made.seconds.items()):
        print(f"The quiet team's {len(seconds)} {kind}s took at most {max(seconds):.2f} s.")
    print(f"Peak memory: {', '.join(f'{name} {size >> 20} MiB' for name, size in where.cap.peaks.items())}.")
    return list(breaches(made, answers, where.cap))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    run_test(parser, check, "The quiet team lost no call, and nothing was killed.")


if __name__ == "__main__":
    main()
