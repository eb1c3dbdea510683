"""Runs the tool tasks through corral and its peers, and prints the tables of docs/small-models.md.

It takes hours on two cores, so each outcome is kept, and a second run goes on where the first stopped.
After a change to corral, name the rows and add --fresh.
"""

import argparse
import asyncio
from contextlib import nullcontext
from fnmatch import fnmatch

import ollama

from scripts.bench.agent import results
from scripts.bench.agent.contenders import CONTENDERS, SUITES
from scripts.bench.agent.replay import remembering
from scripts.bench.agent.settings import NUM_CTX
from scripts.parts.cache import say
from scripts.parts.models import ensure_model
from scripts.parts.ollama import running_ollama


async def measure(url, row, suite, options):
    contender, name = CONTENDERS[row], options.save_as or row
    done = set() if options.fresh else {each["id"] for each in results.kept(name, suite)}

    def wanted(task):
        return task not in done and any(fnmatch(task, pattern) for pattern in options.only or "*")

    ensure_model(url, "all-minilm")  # ranks the tools, where there are many
    model = ensure_model(url, contender.model)
    await ollama.AsyncClient(url).generate(model, options={"num_ctx": NUM_CTX})  # no row pays for a load
    async with remembering(url, replay=options.replay) as proxy:
        async for outcome in contender.evaluate(suite, proxy, wanted, options.jobs):
            results.keep(name, suite, outcome)
    outcomes = results.kept(name, suite)
    say(f"{name} on {suite}: {sum(not each['problems'] for each in outcomes)}/{len(outcomes)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of: {', '.join(CONTENDERS)}")
    parser.add_argument("--suite", action="append", choices=SUITES)
    parser.add_argument("--only", action="append", help="a pattern of task ids")
    parser.add_argument("--fresh", action="store_true", help="measure again what is already kept")
    parser.add_argument("--replay", action="store_true", help="reuse the model's answers; spoils the times")
    parser.add_argument("--jobs", type=int, default=1, help="BFCL's cases at once; spoils the times")
    parser.add_argument("--url", help="an Ollama to use, in place of one of its own")
    parser.add_argument("--save-as", help="another name for the row, to compare two versions of corral")
    parser.add_argument("--report", action="store_true", help="only print what is kept")
    options = parser.parse_args()
    if not options.report:
        with nullcontext(options.url) if options.url else running_ollama() as url:
            for row in options.rows or CONTENDERS:
                for suite in options.suite or CONTENDERS[row].suites:
                    asyncio.run(measure(url, row, suite, options))
    print(results.report())


if __name__ == "__main__":
    main()
