"""A guided task, replayed from its record.

The procedure that solves a task is plain sequential code, and starts from the top at each step. A question or
a call that the record holds gives its outcome at once. The first that it lacks is the run's next step. So
nothing but the record is needed to go on after a crash.
"""

from collections import Counter
from functools import cached_property

from corral.agent.state.records import Call, ModelReply, Tool
from corral.agent.turn.evidence import Evidence, background_of
from corral.agent.turn.questions import label_in
from corral.agent.turn.shortlist import FIND_TOOLS, relevance
from corral.agent.turn.state import ModelRequest, Pair, Turn


class NextStep(Exception):
    def __init__(self, step: ModelRequest | ModelReply) -> None:
        self.step = step


class OtherCallsRecorded(Exception):
    """The run was begun by another version of the procedure."""


class Job:
    def __init__(self, turn: Turn) -> None:
        self.turn, self.request = turn, turn.task.text
        self.made: list[Pair] = []
        self.written: list[Pair] = []
        """The writing calls that went through."""
        self.dead_ends: set[str] = set()
        """The ids of calls that failed, or that only said that there is no such thing."""
        self.reads: dict[str, bool] = {}
        """What the model has said of unmarked tools."""
        self.followed: set[str] = set()
        """The names from results that the model has been asked to find a tool for."""
        self.probes = 0
        """Calls made on trial, with no model asked. They have a limit of their own."""
        self.rounds = 0
        """Calls that count towards `max_iterations`."""
        self._asked = Counter[str]()

    def ask(self, ask: ModelRequest) -> ModelReply:
        answers = [reply for reply in self.turn.short_answers if reply.purpose == ask.purpose]
        self._asked[ask.purpose] += 1
        if self._asked[ask.purpose] > len(answers):
            raise NextStep(ask)
        return answers[self._asked[ask.purpose] - 1]

    def choose(self, ask: ModelRequest) -> tuple[str, float]:
        """A label, and its probability. A host that gives none is taken to be sure."""
        reply = self.ask(ask)
        return label_in(reply.raw), reply.confidence or 1

    def choose_once(self, ask: ModelRequest) -> tuple[str, float]:
        """For a question whose answer holds for the whole task."""
        self._asked[ask.purpose] = 0
        return self.choose(ask)

    def call(self, call: Call) -> Pair:
        if len(self.made) == len(self.turn.done):
            raise NextStep(ModelReply(calls=(call,)))
        pair = self.turn.done[len(self.made)]
        if pair[0].name != call.name:
            raise OtherCallsRecorded
        self.made.append(pair)
        if self.turn.has_failed(pair):
            self.dead_ends.add(pair[0].id)
        return pair

    @property
    def must_stop(self) -> bool:
        is_halted = any(result.refused or result.outcome_unknown for _, result in self.made)
        return is_halted or self.rounds >= self.turn.config.max_iterations

    @property
    def tools(self) -> list[Tool]:
        """A tool that a result unlocks is not there before that result."""
        later = {tool.name for _, result in self.turn.done[len(self.made) :] for tool in result.unlocked}
        later -= {tool.name for _, result in self.made for tool in result.unlocked}
        return [
            tool
            for tool in self.turn.tools
            if not (tool == FIND_TOOLS or tool.keep_results or tool.agent or tool.name in later)
        ]

    @property
    def agents(self) -> list[Tool]:
        return [tool for tool in self.turn.tools if tool.agent]

    @property
    def found(self) -> list[Pair]:
        return [pair for pair in self.made if pair[0].id not in self.dead_ends and not pair[1].keep]

    @property
    def used(self) -> set[str]:
        """The names of the tools that have found something."""
        return {call.name for call, _ in self.found}

    def tool_of(self, call: Call) -> Tool:
        return next(tool for tool in self.turn.tools if tool.name == call.name)

    def was_made(self, call: Call) -> bool:
        return any((made.name, made.arguments) == (call.name, call.arguments) for made, _ in self.made)

    def calls_of(self, tool: Tool) -> list[Pair]:
        return [pair for pair in self.made if pair[0].name == tool.name]

    def failed_calls_of(self, tool: Tool) -> list[Call]:
        return [call for call, _ in self.calls_of(tool) if call.id in self.dead_ends]

    @cached_property
    def relevance(self) -> dict[str, float]:
        """How likely each tool is to be needed, by its name."""
        tools = [tool for tool in self.turn.tools if tool != FIND_TOOLS and not tool.keep_results]
        return dict(zip((tool.name for tool in tools), relevance(self.request, tools), strict=True))

    @cached_property
    def background(self) -> str:
        return background_of(self.turn)

    @property
    def sources(self) -> str:
        """Every text that an argument may come from. An error is none."""
        results = (result.text for call, result in self.made if call.id not in self.dead_ends)
        return "\n".join([self.request, *results, self.background])

    @property
    def evidence(self) -> Evidence:
        skills = [result.text for _, result in self.made if result.keep]
        return Evidence(self.request, "\n\n".join([self.background, *skills]), self.found)
