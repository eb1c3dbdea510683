"""The targets that terms used to have, so that a correction which still has one is found."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import orjson

from corral.api.v1.checkpoint_pb2 import Term
from corral.checkpoint.batches.corrections import Correction
from corral.checkpoint.batches.glossary import Entry, tidy, whole_word


@dataclass(frozen=True)
class OldTargets:
    by_source: dict[str, dict[str, str]] = field(default_factory=dict)
    """Each old target, with the time at which it was given up."""

    @classmethod
    def from_json(cls, text: str) -> "OldTargets":
        return cls(orjson.loads(text))

    def to_json(self) -> str:
        return orjson.dumps(self.by_source).decode()

    def after(self, old: Sequence[Term], new: Sequence[Term]) -> "OldTargets":
        """With the changes from one glossary to the next. A term may be removed, and return with another."""
        had, has = ({tidy(term.source): tidy(term.target) for term in each} for each in (old, new))
        by_source, now = dict(self.by_source), datetime.now(UTC).isoformat()
        for source, target in had.items():
            if has.get(source) != target:
                by_source[source] = by_source.get(source, {}) | {target: now}
        return OldTargets(by_source)

    def problem(self, correction: Correction, terms: Iterable[Entry], glossary: Sequence[Term]) -> str:
        """Takes its source's terms. One made or confirmed after the change has the old word on purpose."""
        for term in terms:
            for old, changed_at in self.by_source.get(term.source, {}).items():
                is_older = correction.created_at < datetime.fromisoformat(changed_at)
                if is_older and old not in term.targets and _has_word(correction.text, old, glossary):
                    return f"it still has '{old}', and {term.source} is now '{term.targets[0]}'"
        return ""


def _has_word(text: str, word: str, glossary: Sequence[Term]) -> bool:
    """Also with the `s` of a plural. A name keeps its capital, and `Lin` does not count within `Lin Feng`."""
    spellings = [word, word.upper(), word[0].upper() + word[1:]]
    pattern = re.compile("|".join(whole_word(each + ending) for each in spellings for ending in ("", "s")))
    if not pattern.search(text):
        return False
    for longer in (
        target for term in glossary if (target := tidy(term.target)) != word and pattern.search(target)
    ):
        text = text.replace(longer, "")
    return bool(pattern.search(text))
