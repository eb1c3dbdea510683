"""The agent service's Prometheus metrics."""

from corral.agent.state.records import Compacted, Ended, ModelReply, Step
from corral.agent.state.run import Run
from corral.common import metrics

RUNS = metrics.counter("runs_total", "Runs that have ended.", "status")
RUN_SECONDS = metrics.histogram("run_seconds", "Time from accepting a run to its end.")
SALVAGES = metrics.counter("salvages_total", "Replies whose tool calls were rescued from text.", "syntax")
CORRECTIONS = metrics.counter("corrections_total", "Replies that were not taken.", "fault")
COMPACTIONS = metrics.counter("compactions_total", "Times that a prompt was shortened to fit.")


def count_reply(reply: ModelReply) -> None:
    if reply.salvaged:
        SALVAGES.labels(reply.salvaged).inc()
    if reply.fault:
        CORRECTIONS.labels(reply.fault).inc()


def count(run: Run, step: Step) -> None:
    match step:
        case ModelReply():
            count_reply(step)
        case Compacted():
            COMPACTIONS.inc()
        case Ended():
            RUNS.labels(step.status).inc()
            RUN_SECONDS.observe((step.at - run.created_at).total_seconds())
