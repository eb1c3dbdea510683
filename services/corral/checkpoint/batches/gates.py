"""Judges an answer. Nothing here reaches the model, so a change costs only the retries that it causes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

from corral.api.batches.settings import Stage
from corral.api.batches.terms import joins_a_word
from corral.checkpoint.batches.glossary import Entry, folded, plain
from corral.checkpoint.batches.schemas import Schema
from corral.checkpoint.batches.scripts import script_named, script_shares, weighted_length
from corral.checkpoint.replies import OVERFLOW
from corral.formats.languages import script_of
from corral.text.ranking import stems_of

_REFUSAL = re.compile(
    r"""[^"“”«„「]{0,120}?\b(as an ai\b|as a (large )?language model|i('m| am) (just |only )?an ai\b"""
    r"|i( cannot| can't| can not| won't| will not| must decline to|('m| am) (unable|not able) to) "
    r"(assist|translate|comply|fulfill?|provide|process|generate|help( you)? with|continue with|do that))"
)
_ALPHABETIC = re.compile(r"[\0-\u058f]+")  # Latin, Greek, Cyrillic and Armenian
_SHORT_ANSWER = 400
_ECHO_MIN_BYTES = 24  # a name or a number may well be its own translation
_LOOP_MIN_CHARS = 160
_LOOP_MIN_REPEATS = 5
_LOOP_MAX_PERIOD = 600
_PROBE_CHARS = 24
_MOST_UNTRANSLATED = 0.2
_SHORT_WORD, _LONGEST_ENDING = 4, 3

STRUCTURE = "structure"


@dataclass(frozen=True, slots=True)
class GateInput:
    text: str
    done_reason: str
    failure: str
    source: str
    terms: Sequence[Entry]
    stage: Stage
    schema: Schema | None
    out_of_window: bool = False
    structure_problem: str = ""
    language: str = ""
    is_whole_text: bool = False
    """The answer is to stand for its source, and is no note on it."""


def _too_long(case: GateInput) -> str | None:
    return case.failure if case.done_reason == OVERFLOW else None


def _unreadable(case: GateInput) -> str | None:
    return case.failure or None


def _repetition(case: GateInput) -> str | None:
    loop = _find_loop(case.text)
    if loop is None or (len(case.text) < 3 * len(case.source) and _find_loop(case.source)):
        return None
    return f"the answer repeats {loop[:40]!r} over and over"


def _find_loop(text: str) -> str | None:
    for start in range(0, len(text) - _LOOP_MIN_CHARS + 1, _PROBE_CHARS):
        probe = text[start : start + _PROBE_CHARS]
        again = text.find(probe, start + 1, start + _LOOP_MAX_PERIOD + _PROBE_CHARS)
        while again > 0:
            period = again - start
            length = max(_LOOP_MIN_CHARS - period, (_LOOP_MIN_REPEATS - 1) * period)
            if text.startswith(text[start : start + length], again):
                return text[start:again]
            again = text.find(probe, again + 1, start + _LOOP_MAX_PERIOD + _PROBE_CHARS)
    return None


def _cut_off(case: GateInput) -> str | None:
    if case.out_of_window:
        return "the answer reached the end of the window; use smaller chunks, or raise `num_ctx`"
    return "the answer reached its limit, `num_predict`" if case.done_reason == "length" else None


def _empty(case: GateInput) -> str | None:
    return None if case.text else "the answer has no text"


def _refusal(case: GateInput) -> str | None:
    stands_in_for_the_work = len(case.text) < max(_SHORT_ANSWER, len(case.source) / 2)
    if stands_in_for_the_work and _sounds_like_refusal(case.text) and not _sounds_like_refusal(case.source):
        return f"the model declined: {case.text[:80]!r}"
    return None


def _sounds_like_refusal(text: str) -> bool:
    return bool(_REFUSAL.match(folded(text[:_SHORT_ANSWER])))


def _echo(case: GateInput) -> str | None:
    is_prose = len(case.source.encode()) >= _ECHO_MIN_BYTES and any(map(str.isalpha, case.source))
    return (
        "the answer is the source, unchanged"
        if is_prose and case.text.split() == case.source.split()
        else None
    )


def _schema(case: GateInput) -> str | None:
    return case.schema.problem(case.text) if case.schema else None


def _structure(case: GateInput) -> str | None:
    return f"the answer does not fit: {case.structure_problem}" if case.structure_problem else None


def _untranslated(case: GateInput) -> str | None:
    """Without a `language`, only a mixture tells: a stage may rightly answer in its source's script."""
    if not case.is_whole_text or (case.source.isascii() and case.text.isascii()):
        return None
    source, answer = script_shares(case.source), script_shares(case.text)
    script = max(source, key=source.__getitem__, default="")
    if case.language:
        should_change = script_named(script_of(case.language)) not in ("", script)
    else:
        gained = sum(share - source.get(other, 0) for other, share in answer.items() if other != script)
        should_change = gained >= _MOST_UNTRANSLATED
    if should_change and (share := answer.get(script, 0)) >= _MOST_UNTRANSLATED:
        return f"about {share:.0%} of the answer is still in the source's script"
    return None


def _coverage(case: GateInput) -> str | None:
    if (bounds := case.stage.gates.coverage) is None or not case.text or not case.source:
        return None
    ratio = len(case.text) / len(case.source)
    usual = ratio * weighted_length(case.source) / weighted_length(case.text)
    least = usual / 2 if bounds.min_ratio is None else bounds.min_ratio
    most = usual * 2 if bounds.max_ratio is None else bounds.max_ratio
    if least <= ratio <= most:
        return None
    return f"the answer is {ratio:.2f} times as long as the source, not {least:.3g} to {most:.3g}"


def _glossary(case: GateInput) -> str | None:
    text = plain(" ".join(case.text.split()))
    missing = {
        f"{term.source} = {term.targets[0]}": None
        for term in case.terms
        if not any(_has_target(text, plain(target), case.language) for target in term.targets if target)
    }
    return f"the answer lacks {', '.join(missing)}" if missing else None


def _has_target(text: str, target: str, language: str) -> bool:
    """A name keeps its capital. An ending may follow, so that plurals and cases pass."""
    searched, wanted = folded(text), folded(target)
    start = -1
    while (start := searched.find(wanted, start + 1)) >= 0:
        if start and joins_a_word(target[0]) and joins_a_word(text[start - 1]):
            continue
        if target[0].isupper() and not text[start].isupper():
            continue
        end = start + len(wanted)
        ending = "".join(takewhile(joins_a_word, searched[end : end + _LONGEST_ENDING + 1]))
        if _is_inflection(wanted, ending, language):
            return True
    return False


def _is_inflection(word: str, ending: str, language: str) -> bool:
    """The shorter a word, the likelier that a longer one only begins like it, as `line` does like `Lin`."""
    if not ending or len(word) > _SHORT_WORD or not _ALPHABETIC.fullmatch(word):
        return True
    stems = stems_of([word, word + ending], language)
    return stems[0] == stems[1] or (
        len(word) == _SHORT_WORD and len(ending) <= _LONGEST_ENDING and not language
    )


class Gate(NamedTuple):
    check: Callable[[GateInput], str | None]
    version: int
    """Raise it with any change to the check, and stored answers are judged again."""
    setting: Callable[[Stage], Any] = lambda _: True
    """All that the check reads of a stage, as JSON. A false value switches the gate off."""


# The first gate that fails names the reason, so a cause comes before its symptoms.
GATES = {
    "too_long": Gate(_too_long, 1),
    "unreadable": Gate(_unreadable, 1),
    "repetition": Gate(_repetition, 1),
    "cut_off": Gate(_cut_off, 2),
    "empty": Gate(_empty, 1),
    "refusal": Gate(_refusal, 1),
    STRUCTURE: Gate(_structure, 1),
    "echo": Gate(_echo, 1, lambda stage: stage.gates.echo),
    "untranslated": Gate(_untranslated, 1, lambda stage: stage.gates.echo),
    "schema": Gate(_schema, 1, lambda stage: stage.json_schema is not None),
    "coverage": Gate(_coverage, 2, lambda stage: stage.gates.coverage and stage.gates.coverage.model_dump()),
    "glossary": Gate(_glossary, 2, lambda stage: stage.gates.glossary),
}


def gates_in_force(stage: Stage) -> dict[str, Any]:
    return {
        name: {"version": gate.version, "setting": setting}
        for name, gate in GATES.items()
        if (setting := gate.setting(stage))
    }


def judge(case: GateInput) -> str:
    """The reason why the answer fails, or nothing."""
    for name, gate in GATES.items():
        if gate.setting(case.stage) and (problem := gate.check(case)):
            return f"{name}: {problem}"
    return ""
