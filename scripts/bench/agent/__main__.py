"""Runs the tool tasks through corral and its peers, and prints the tables of docs/small-models.md.

It takes over an hour on two cores, so each row's results are kept per domain, and a second run goes on where
the first stopped. After a change to corral, name the rows and add --fresh.
"""

import argparse
import asyncio
from pathlib import Path

import ollama

from corral.cli.evaluation.results import HEADINGS, Results, grouped, read_results, summary
from corral.cli.evaluation.running import evaluate
from corral.cli.evaluation.suite import load_suite
from scripts.bench.agent.contenders import CONTENDERS, PLAIN, config_for
from scripts.bench.agent.peers import NUM_CTX
from scripts.bench.agent.suites import DOMAINS
from scripts.bench.tables import markdown
from scripts.parts.cache import cache_folder, say
from scripts.parts.models import ensure_model
from scripts.parts.ollama import running_ollama

ROUTER = "router"


def file_of(row, domain):
    return cache_folder("bench", "agent") / f"{row}.{domain}.json"


async def keep(row, domain, outcomes):
    results = Results(outcomes=[outcome async for outcome in outcomes])
    file_of(row, domain).write_text(results.model_dump_json(indent=1))
    say(f"{row} on {domain}: {summary(results.outcomes)[0]}")


async def measure(url, row, domains, fresh):
    if row == ROUTER:
        suite = load_suite(Path(__file__).with_name("routing.yaml"))
        if fresh or not file_of(row, "all").exists():
            config = config_for(url, ensure_model(url, PLAIN))
            await keep(row, "all", evaluate(suite, suite.tasks, [PLAIN], config))
        return
    contender = CONTENDERS[row]
    for domain in contender.domains:
        if domain in domains and (fresh or not file_of(row, domain).exists()):
            suite, model = load_suite(DOMAINS[domain]), ensure_model(url, contender.model)
            await ollama.AsyncClient(url).generate(
                model, options={"num_ctx": NUM_CTX}
            )  # no row pays for a load
            ensure_model(url, "all-minilm")  # ranks the tools, where there are many
            await keep(row, domain, contender.evaluate(suite, suite.tasks, url, model))


def report():
    by_domain, by_kind, kinds = (
        [],
        [],
        ["no_tool", "one_call", "action", "two_calls", "three_calls", "recovery"],
    )
    for row, contender in CONTENDERS.items():
        done = {d: read_results(file_of(row, d)).outcomes for d in DOMAINS if file_of(row, d).exists()}
        if outcomes := [outcome for each in done.values() for outcome in each]:
            *figures, seconds = summary(outcomes)
            domains = [summary(done[d])[0] if d in done else "" for d in DOMAINS]
            by_domain.append([row, *domains, *figures, seconds if contender.timed else ""])
            groups = grouped(outcomes, lambda each: each.kind)
            by_kind.append([row, *(summary(groups[kind])[0] if kind in groups else "" for kind in kinds)])
    print(markdown(["", *DOMAINS, *HEADINGS], by_domain), markdown(["", *kinds], by_kind), sep="\n\n")
    if file_of(ROUTER, "all").exists():
        routed = read_results(file_of(ROUTER, "all")).outcomes
        groups = grouped(routed, lambda each: each.kind) | {"all": routed}
        print(f"\n{markdown(['category', 'routed right'], [[k, summary(v)[0]] for k, v in groups.items()])}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of: {', '.join([*CONTENDERS, ROUTER])}")
    parser.add_argument("--domain", action="append", choices=DOMAINS)
    parser.add_argument("--fresh", action="store_true", help="measure again what is already kept")
    parser.add_argument("--report", action="store_true", help="only print what is kept")
    options = parser.parse_args()
    if not options.report:
        with running_ollama() as url:
            for row in options.rows or [*CONTENDERS, ROUTER]:
                asyncio.run(measure(url, row, options.domain or DOMAINS, options.fresh))
    report()


if __name__ == "__main__":
    main()
