"""Where a task stands: what has been found, what has failed, and which values lead on."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from corral.agent.records import Call, Result, Tool
from corral.agent.rounds import Asked, Exchange
from corral.agent.shortlist import promise, with_neighbours
from corral.agent.turn.guided import wording
from corral.agent.turn.guided.binding import NAMED, Parameter, fit, parameters_of
from corral.agent.turn.guided.values import Value, as_sentences, mentions, records_in, values_in_prose
from corral.agent.turn.state import Pair, Turn
from corral.common.ranking import terms

_EARLIER_ROUNDS = 4


@dataclass(frozen=True)
class Progress:
    turn: Turn

    @cached_property
    def request(self) -> str:
        return self.turn.task.text

    @cached_property
    def found(self) -> list[Pair]:
        return [pair for pair in self.turn.done if not (pair[1].keep or pair in self.failed)]

    @cached_property
    def failed(self) -> list[Pair]:
        return [
            pair for pair in self.turn.done if wording.has_failed(pair[1]) or self._is_beside_the_point(*pair)
        ]

    def _is_beside_the_point(self, call: Call, result: Result) -> bool:
        """A tool with no arguments always gives something. Among many, that is seldom what was asked for."""
        tool = next((tool for tool in self.at_hand if tool.name == call.name), None)
        if call.arguments or not (self.is_crowded and tool and tool.read_only) or tool.called_for:
            return False
        is_asked_for = mentions(self.request, re.split(r"[\W_]", call.name)[-1])
        return not (is_asked_for or wording.shared(wording.topics(self.request), wording.topics(result.text)))

    @cached_property
    def asked_for(self) -> list[Value]:
        return values_in_prose(self.request)

    @cached_property
    def remembered(self) -> list[Value]:
        """From the end of the session, for a request such as "And its price?"."""
        earlier = [each for each in self.turn.rounds if each.position < self.turn.task.position]
        values: list[Value] = []
        for each in reversed(earlier[-_EARLIER_ROUNDS:]):
            if isinstance(each, Exchange):
                values += [
                    v for _, result in each.pairs for record in records_in(result.text) for v in record
                ]
            elif isinstance(each, Asked):
                values += values_in_prose(each.text)
        return values

    @cached_property
    def open_values(self) -> list[Value]:
        """Those of the request that no call has found anything about."""
        settled = " ".join(f"{list(call.arguments.values())} {result.text}" for call, result in self.found)
        return [value for value in self.asked_for if not mentions(settled, value.text)]

    @cached_property
    def leads(self) -> list[Value]:
        """What results have named beyond the request, the newest first."""
        used = " ".join(f"{list(call.arguments.values())}" for call, _ in self.found)
        return [
            value if value.label else replace(value, label=frozenset(terms(call.name)))
            for call, result in reversed(self.found)
            for value in self._about_the_request(records_in(result.text))
            if not mentions(f"{self.request} {used}", value.text)
        ]

    def _about_the_request(self, records: list[list[Value]]) -> list[Value]:
        if len(records) > 1:
            named = [v.text for v in self.asked_for if v.shape != "number"]
            counts = [
                sum(mentions(self.request, v.text) or any(mentions(v.text, n) for n in named) for v in r)
                for r in records
            ]
            records = [record for record, count in zip(records, counts, strict=True) if count == max(counts)]
        return records[0] if len(records) == 1 else []

    def advice_in(self, failure: Pair) -> list[Value]:
        call, result = failure
        given = [str(value) for value in call.arguments.values()]
        if any(mentions(found.text, value) for _, found in self.found for value in given):
            return []  # it was our guess, and not the user's word, that failed
        tool = next((tool for tool in self.turn.tools if tool.name == call.name), None)
        known = f"{self.request} {given} {tool}"
        text = as_sentences(result.text)
        values = [value for value in values_in_prose(text) if not value.spelt] + [
            Value(word, "words", frozenset()) for word in wording.words_advised(text)
        ]
        return [value for value in values if not mentions(known, value.text)]

    def is_claimed(self, value: Value) -> bool:
        """Its label names some tool's parameter, so it is no guess for any other."""
        return any(
            each.is_named_by(value) and fit(each, value, from_result=True) == NAMED
            for each in self._parameters
        )

    @cached_property
    def _parameters(self) -> list[Parameter]:
        return [parameter for tool in self.likely for parameter in self.parameters_of(tool)]

    def parameters_of(self, tool: Tool) -> list[Parameter]:
        return parameters_of(tool, [call for call, _ in self.found])

    @cached_property
    def at_hand(self) -> list[Tool]:
        return [tool for tool in self.turn.tools if tool.source != "agent" and not tool.keep_results]

    @cached_property
    def is_crowded(self) -> bool:
        return len(self.turn.tools) > len(self.turn.offered)

    @cached_property
    def is_searching(self) -> bool:
        """Among many tools, the first guess at which one knows the request's values was wrong."""
        return self.is_crowded and bool(self.failed) and not self.found

    @cached_property
    def promise(self) -> dict[str, float]:
        """From 0 to 1. Among many tools, the next is likeliest beside one that has worked."""
        tools, used = self.at_hand, {call.name for call, _ in self.found}
        if not self.is_crowded:
            return dict.fromkeys((tool.name for tool in tools), 1)
        scores = promise(self.request, tools)
        if used:
            near = with_neighbours([tool.name in used for tool in tools], tools)
            scores = [(2 * bool(beside) + score) / 3 for beside, score in zip(near, scores, strict=True)]
        # A server that has let us down twice is probably not the one.
        letdowns = Counter(
            tool.source for tool in tools for _ in self.failures_of(tool.name) if not self.found
        )
        return {
            tool.name: score * 0.8 ** letdowns[tool.source] for tool, score in zip(tools, scores, strict=True)
        }

    @cached_property
    def likely(self) -> list[Tool]:
        share = 0.6 if self.found else 0 if self.is_searching else 0.25
        floor = max(self.promise.values(), default=0) * share
        return [tool for tool in self.at_hand if self.promise[tool.name] >= floor]

    @cached_property
    def uncovered(self) -> set[str]:
        """The request's topics that neither a result nor the tool that gave it speaks of."""
        used = {call.name for call, _ in self.found}
        described = [f"{tool.name} {tool.description}" for tool in self.turn.tools if tool.name in used]
        wanted = wording.topics(self.request)
        for tool in self.turn.tools:  # an action that it names needs its ids
            if wording.topics(tool.name.split("_")[0]) & wanted and wording.seems_to_act(
                tool, self.turn.tools
            ):
                wanted |= {topic for each in parameters_of(tool) if each.is_key for topic in each.topics}
        return wanted - wording.shared(
            wanted, wording.topics(" ".join([*described, *(r.text for _, r in self.found)]))
        )

    def failures_of(self, tool: str) -> list[Call]:
        return [call for call, _ in self.failed if call.name == tool]
