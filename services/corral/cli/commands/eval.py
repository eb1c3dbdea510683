"""`corral eval`."""

from collections.abc import Sequence
from contextlib import aclosing
from itertools import product
from pathlib import Path
from typing import Annotated

import typer

from corral.api.agents import AUTO
from corral.cli.connection import run_async
from corral.cli.evaluation.results import HEADINGS, Outcome, Results, grouped, paired, read_results, summary
from corral.cli.evaluation.running import evaluate
from corral.cli.evaluation.suite import load_suite, select
from corral.cli.output import AsJson, harmless, note, print_json, print_table
from corral.cli.trace import brief, labelled
from corral.common.config.loading import find_config, load_config
from corral.common.errors import invalid

app = typer.Typer()


@app.command("eval")
def evaluate_suites(
    paths: Annotated[list[Path], typer.Argument(metavar="SUITE", help="A YAML file of tasks.")],
    model: Annotated[list[str] | None, typer.Option("--model", "-m", help="May be repeated.")] = None,
    agent: Annotated[
        list[str] | None,
        typer.Option("--agent", "-a", help="NAME or NAME@VERSION. Further ones are compared with the first."),
    ] = None,
    only: Annotated[list[str] | None, typer.Option(help="A task's id or kind, or a pattern.")] = None,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the results here.")] = None,
    compare: Annotated[Path | None, typer.Option(metavar="FILE", help="Results saved earlier.")] = None,
    require: Annotated[float, typer.Option(min=0, max=100, help="Exit with 1 below this percentage.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Run suites of tasks on one or more models or agents, and report how they did."""
    config, suites = load_config(find_config()), [load_suite(path) for path in paths]
    chosen = select([task for suite in suites for task in suite.tasks], only or ())
    earlier, results = read_results(compare) if compare else None, Results(outcomes=[])
    if save and (save.is_dir() or not save.parent.is_dir()):
        raise invalid(f"Cannot write {save}; name a file in a folder that exists.")

    async def run_all() -> None:
        for (place, name), suite in product(enumerate(agent or [""]), suites):
            if tasks := [task for task in suite.tasks if task in chosen and not (place and task.category)]:
                async with aclosing(evaluate(suite, tasks, model or [AUTO], config, name)) as outcomes:
                    async for each in outcomes:
                        results.outcomes.append(each)
                        note(
                            labelled(
                                "ok" if each.solved else "failed", f"{each.variant} {each.suite}/{each.id}"
                            )
                        )

    try:
        run_async(run_all())
    finally:  # save the results so far even after a Ctrl-C
        if save and results.outcomes:
            save.write_text(results.model_dump_json(indent=1), "utf-8")
    by_variant = grouped(results.outcomes, lambda each: each.variant)
    print_json(results) if as_json else _report(by_variant, earlier)
    raise typer.Exit(
        any(100 * sum(o.solved for o in each) < require * len(each) for each in by_variant.values())
    )


def _report(by_variant: dict[str, list[Outcome]], earlier: Results | None) -> None:
    rows = []
    for model, outcomes in by_variant.items():
        for failure in (each for each in outcomes if not each.solved):
            lines = [*failure.trace, labelled("answer", brief(failure.answer))]
            lines += [labelled("wrong", problem) for problem in failure.problems]
            print(
                harmless("\n  ".join([f"{model} {failure.suite}/{failure.id}: {failure.input}", *lines])),
                "\n",
            )
        kinds = {**grouped(outcomes, lambda each: each.kind), "all": outcomes}
        rows += [[model, kind, *summary(each)] for kind, each in kinds.items()]
    print_table(["model", "kind", *HEADINGS], rows)
    for model, outcomes in by_variant.items() if earlier else ():
        print(harmless(f"\n{model}: {_comparison(paired(earlier, outcomes) if earlier else [])}"))
    of_agents = [each for outcomes in by_variant.values() for each in outcomes if each.agent]
    for on_one_model in grouped(of_agents, lambda each: each.model).values():
        first, *others = grouped(on_one_model, lambda each: each.agent).values()
        for outcomes in others:
            if pairs := paired(Results(outcomes=first), outcomes):
                print(harmless(f"\n{outcomes[0].variant} against {first[0].variant}: {_comparison(pairs)}"))


def _comparison(pairs: Sequence[tuple[Outcome, Outcome]]) -> str:
    if not pairs:
        return "the earlier results have none of these tasks for it."
    before, now = (sum(pair[side].solved for pair in pairs) for side in (0, 1))
    took, takes = (sum(pair[side].seconds for pair in pairs) for side in (0, 1))
    text = f"{before} of {len(pairs)} solved before, {now} now; {took:.0f} s before, {takes:.0f} s now."
    for words, solved in (("Now solved", True), ("Now failed", False)):
        if ids := [new.id for old, new in pairs if new.solved is solved and old.solved is not solved]:
            text += f"\n  {words}: {', '.join(ids)}"
    return text
