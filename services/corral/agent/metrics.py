"""What the agent counts."""

from corral.agent.records import Compacted, Ended, Said, Step
from corral.agent.run import Run
from corral.common import metrics

RUNS = metrics.counter("runs_total", "Runs that have ended.", "status")
RUN_SECONDS = metrics.histogram("run_seconds", "Time from accepting a run to its end.")
SALVAGES = metrics.counter("salvages_total", "Replies whose tool calls were rescued from text.", "syntax")
CORRECTIONS = metrics.counter("corrections_total", "Replies that were not taken.", "fault")
COMPACTIONS = metrics.counter("compactions_total", "Times that a prompt was shortened to fit.")


def count_reply(said: Said) -> None:
    if said.salvaged:
        SALVAGES.labels(said.salvaged).inc()
    if said.fault:
        CORRECTIONS.labels(said.fault).inc()


def count(run: Run, step: Step) -> None:
    match step:
        case Said():
            count_reply(step)
        case Compacted():
            COMPACTIONS.inc()
        case Ended():
            RUNS.labels(step.status).inc()
            RUN_SECONDS.observe((step.at - run.created_at).total_seconds())
