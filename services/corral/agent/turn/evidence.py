"""Whether the results bear an answer out. It compares values, and reads no language."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from corral.agent.state.conversation import ToolExchange
from corral.agent.turn.result_text import as_lines, fields_in, is_structured
from corral.agent.turn.state import Pair, Turn
from corral.agent.turn.values import mentions, names_in, numbers_in, written_numbers
from corral.text.ranking import terms

_LIST_NUMBER = re.compile(r"^\s{0,8}\d{1,2}[.)] ", re.MULTILINE)


def background_of(turn: Turn) -> str:
    """What the model knows from the operator and from the session's earlier tasks."""
    texts = [turn.system]
    for each in turn.earlier:
        texts += (
            [each.text, *(r.text for _, r in each.pairs)] if isinstance(each, ToolExchange) else [each.text]
        )
    return "\n".join(texts)


@dataclass(frozen=True)
class Evidence:
    request: str
    background: str
    found: Sequence[Pair]

    @cached_property
    def _texts(self) -> list[str]:
        results = [text for _, result in self.found for text in (result.text, as_lines(result.text))]
        arguments = [str(list(call.arguments.values())) for call, _ in self.found]
        return [self.request, *self.background.split("\n\n"), *arguments, *results]

    @cached_property
    def new_terms(self) -> set[str]:
        """The words and numbers that the results add to the request. A JSON key is none."""
        values = [
            str(value)
            for _, result in self.found
            for value in (
                [v for _, v in fields_in(result.text)] if is_structured(result.text) else [result.text]
            )
        ]
        spelt_out = [as_lines(r.text) for _, r in self.found if re.search(r"\dT\d\d:", r.text)]
        return set(terms(" ".join(values + spelt_out))) - set(terms(self.request))

    def is_used_by(self, answer: str) -> bool:
        return bool(self.new_terms & set(terms(answer)) or (self._counts - {1}) & numbers_in(answer))

    @cached_property
    def _counts(self) -> set[float]:
        """An answer may count what a result lists."""
        listings = [as_lines(result.text).strip() for _, result in self.found[-1:]]
        return {
            float(f"\n{text}".count("\n- ") or max(text.count("\n"), text.count("; ")) + 1)
            for text in listings
        }

    def unknown_numbers(self, answer: str) -> list[str]:
        known = self._counts.union(*map(numbers_in, self._texts), [] if self.new_terms else [0])
        stated = written_numbers(_LIST_NUMBER.sub("", answer))
        return [written for written, readings in stated.items() if not readings & known]

    def unknown_names(self, answer: str) -> list[str]:
        def is_known(word: str) -> bool:
            return any(mentions(text, word) for text in self._texts)

        return [name for name in names_in(answer) if not any(map(is_known, name.split()))]
