"""The strategy for the smallest models: code proposes, and the model decides one small question at a time.

Structure (schemas, annotations, JSON keys) may forbid a call. Wording may only rank one.
"""

from corral.agent.state.records import ModelReply
from corral.agent.turn.grammar import GrammarCalls
from corral.agent.turn.guided.job import Job, NextStep, OtherCallsRecorded
from corral.agent.turn.guided.solving import conclude_from_record, solve
from corral.agent.turn.state import ModelRequest, Turn


class Guidance:
    def next_step(self, turn: Turn) -> ModelRequest | ModelReply:
        if not turn.offered:
            return GrammarCalls().next_step(turn)
        try:
            try:
                return solve(Job(turn))
            except OtherCallsRecorded:
                return conclude_from_record(turn)
        except NextStep as unrecorded:
            return unrecorded.step
