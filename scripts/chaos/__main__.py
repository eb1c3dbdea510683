"""Runs, a batch and a schedule while processes die and pause, PostgreSQL restarts and hosts drop."""

import argparse
import asyncio
import random
from contextlib import AsyncExitStack, aclosing

from sqlmodel import select

from corral.checkpoint.tables import AnswerRow
from corral.client import Client
from corral.common.config.loading import load_config
from corral.common.database import Database
from scripts.chaos import checks, cluster, faults, workload
from scripts.chaos.command import run_test
from scripts.parts.postgres import running_postgres
from tests.fakes.ollama import FakeOllama

GAP_SECONDS = 3
SETTLING_SECONDS = 240


async def work_under_faults(client, possible, restarts, options):
    spread = options.faults * GAP_SECONDS

    async def run_later(number):
        await asyncio.sleep(spread * number / options.runs)
        return await workload.follow_run(client, number, restarts.wait_for_one)

    async with asyncio.timeout(None) as limit, asyncio.TaskGroup() as group:
        batch = group.create_task(workload.follow_batch(client, 2 * options.runs))
        followed = [group.create_task(run_later(number)) for number in range(options.runs)]
        injected = await faults.inject(possible, random.Random(options.seed), options.faults, GAP_SECONDS)
        limit.reschedule(asyncio.get_running_loop().time() + SETTLING_SECONDS)
        await restarts.restart_once_more()
        ticks = group.create_task(workload.ticks_of(client))
    return [each.result() for each in followed], batch.result(), ticks.result(), injected


async def chaos(options, folder):
    model = workload.Model()
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        hosts = [
            await enter(FakeOllama("small", reply=model, token_seconds=0.1, record=False)) for _ in range(2)
        ]
        settings = workload.tools_and_schedule()
        settings["hosts"] = [
            {"name": f"host-{n}", "url": host.url, "slots": 3} for n, host in enumerate(hosts)
        ]
        if postgres := not options.sqlite and stack.enter_context(running_postgres()):
            settings["database"] = stack.enter_context(postgres.fresh_database())
        processes = cluster.configure(folder, cluster.APART if postgres else cluster.TOGETHER, settings)
        url = next(process.url for process in processes.values() if "edge" in process.services)
        for process in processes.values():
            stack.push_async_callback(process.stop)
        await asyncio.gather(*(process.start() for process in processes.values()))
        client, possible = await enter(Client(url)), faults.possible_faults(processes, hosts, postgres)
        restarts = faults.AgentRestarts(processes)
        followed, batch, (ticks, ticked), injected = await work_under_faults(
            client, possible, restarts, options
        )
        children = await workload.patiently(
            lambda: workload.children_of(client, [run for run, _ in followed])
        )
        database = await enter(aclosing(Database(load_config(next(folder.glob("*.yaml"))))))
        answers = await database.read(lambda db: db.exec(select(AnswerRow)).all())
    runs, marks = [run for run, _ in followed], (folder / "effects").read_text().split()
    unknown = sum(
        bool(step.tool_result and step.tool_result.outcome_unknown)
        for r in [*runs, *children]
        for step in r.steps
        if r.agent != "boss"
    )
    print(f"Faults: {', '.join(f'{count} {kind}' for kind, count in sorted(injected.items()))}.")
    print(f"{len(runs)} runs, {batch.chunks} chunks and {len(ticks)} ticks ended.")
    print(
        f"{len(children)} child runs ended, and {restarts.answered_after_one} results came after a restart."
    )
    print(f"{len(marks)} side effects happened, and {unknown} calls had an unknown outcome.")
    print(f"{len(model.questions) - len(model.asked_at)} of {len(model.questions)} model calls were repeats.")
    return [
        *checks.of_runs(followed),
        *checks.of_effects([*runs, *children], marks),
        *checks.of_families(runs, children, restarts.answered_after_one),
        *checks.of_answers(answers, model),
        *checks.of_batch(batch, 2 * options.runs),
        *checks.of_ticks(ticks, ticked),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--faults", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1, help="fixes the faults' order and lengths")
    run_test(parser, chaos, "Every guarantee held.")


if __name__ == "__main__":
    main()
