"""Gives a term another target in the text that is already accepted, with no model call."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from sqlmodel import Session

from corral.api.batches import tags
from corral.api.batches.paragraphs import context_around
from corral.api.batches.terms import MAX_TERM_CHARS
from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.batches import corrections
from corral.checkpoint.batches.attempts import Choice
from corral.checkpoint.batches.corrections import Correction
from corral.checkpoint.batches.glossary import tidy, whole_word
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.markdown import InlineMarkup
from corral.checkpoint.batches.outcomes import OK, Outcome, Step
from corral.checkpoint.batches.stages import as_sent
from corral.checkpoint.batches.statuses import StoredState, save_new_rows
from corral.checkpoint.batches.survey import survey_files, survey_with
from corral.common.database import Database
from corral.common.errors import invalid, not_found
from corral.common.json_schema.scheduling import run_checks

_MOST_EXCERPTS = 1000
_EXCERPT_CHARS = 30
_LONGEST_ENDING = 3
_NO_PROSE = rf"<(?P<verbatim>(?:code|math)\d+)>(?s:.*?)</(?P=verbatim)>|{tags.TAG.pattern}"

_StepKey = tuple[str, int, int, str, str]


def _term_named(glossary: Sequence[pb.Term], name: str) -> pb.Term:
    terms = [t for t in glossary if tidy(t.target) == name] or [t for t in glossary if tidy(t.source) == name]
    if not terms:
        raise not_found(f"No approved term has the target or the source '{name}'; check the glossary.")
    if len({tidy(term.source) for term in terms}) > 1:
        sources = ", ".join(term.source for term in terms[:5])
        raise invalid(f"Several terms have the target '{name}' ({sources}); name one by its source.")
    return terms[0]


class _Rewriter:
    """Replaces a word where it stands alone or as a plural, in capitals too, but not in another target."""

    def __init__(self, old: str, new: str, other_targets: Sequence[str]) -> None:
        capitalized = old[0].upper() + old[1:], new[0].upper() + new[1:]
        spellings = dict([(old.upper(), new.upper()), capitalized, (old, new)])
        self._new = {
            f"{word}s": f"{other}s" for word, other in spellings.items() if word.isascii()
        } | spellings
        longer = sorted(
            {each for each in (*other_targets, new) if old in each and each != old}, key=len, reverse=True
        )
        self._words = re.compile("|".join([_NO_PROSE, *map(whole_word, [*longer, *self._new])]))
        self._with_ending = re.compile(rf"\b{re.escape(old)}\w{{1,{_LONGEST_ENDING}}}\b")

    def rewritten(self, text: str) -> str:
        return self._words.sub(lambda match: self._new.get(match[0], match[0]), text)

    def excerpts(self, text: str) -> Iterator[tuple[str, str]]:
        """Each place, as it is and as it would be."""
        text = tags.prose_of(text)
        for match in self._words.finditer(text):
            if new := self._new.get(match[0]):
                before, after = _around(text, match)
                yield f"{before}{match[0]}{after}", f"{before}{new}{after}"

    def near_misses(self, text: str) -> Iterator[str]:
        """The places where the old word has an ending, so that it is not replaced."""
        text = self._words.sub(lambda match: "\0" * len(match[0]), prose := tags.prose_of(text))
        for match in self._with_ending.finditer(text):
            yield match[0].join(_around(prose, match))


def _around(text: str, match: re.Match[str]) -> tuple[str, str]:
    before, after = context_around(text, *match.span(), _EXCERPT_CHARS)
    return before.rpartition("\n")[2], after.partition("\n")[0]


class _Renaming:
    def __init__(self, job: Job, request: pb.RenameTermRequest) -> None:
        if not 0 < len(new := tidy(request.new)) <= MAX_TERM_CHARS:
            raise invalid(f"The new target must have 1 to {MAX_TERM_CHARS:,} characters.")
        term = _term_named(job.definition.glossary, tidy(request.old))
        self._job, self._source, self._everywhere = job, tidy(term.source), request.everywhere
        self._rewriter = _Rewriter(
            tidy(term.target), new, [tidy(each.target) for each in job.definition.glossary]
        )
        self.response = pb.RenameTermResponse(source=term.source, old=term.target)
        self.definition = pb.Definition()
        self.definition.CopyFrom(job.definition)
        for each in self.definition.glossary:
            if tidy(each.source) == self._source:
                each.target = new

    def look_at(self, outcome: Outcome) -> bool:
        """Notes what would change in the output, and says whether the chunk is to be rewritten."""
        chunk, response = outcome.chunk, self.response
        is_meant = self._everywhere or any(term.source == self._source for term in outcome.sources[-1].terms)
        texts = (
            [leaf.last.result.text for leaf in outcome.leaves] if chunk.within else outcome.outputs.values()
        )
        text = self._tagged(outcome, "\n".join(texts))[0]
        places = list(self._rewriter.excerpts(text))
        left = self._rewriter.near_misses(text) if is_meant else (old for old, _ in places)
        response.left.extend(pb.Excerpt(file=chunk.file, number=chunk.number, old=old) for old in left)
        if is_meant and places:
            response.places, response.chunks = response.places + len(places), response.chunks + 1
            response.changes.extend(
                pb.Excerpt(file=chunk.file, number=chunk.number, old=a, new=b) for a, b in places
            )
        del response.changes[_MOST_EXCERPTS:], response.left[_MOST_EXCERPTS:]
        return is_meant

    @staticmethod
    def _tagged(outcome: Outcome, text: str) -> tuple[str, InlineMarkup | None]:
        """So that a name in a link's address, or in code, stays."""
        file = outcome.chunk.within
        markup = InlineMarkup(text, file.link_labels) if file and file.is_markdown else None
        return markup.tagged(text) if markup else text, markup

    def corrections_in(self, outcome: Outcome) -> Iterator[Correction]:
        for each in outcome.used_corrections:
            text, markup = self._tagged(outcome, each.text)
            if (new := self._rewriter.rewritten(text)) != text:
                yield replace(each, text=markup.restored(new) if markup else new)

    def choices_in(self, outcome: Outcome) -> Iterator[tuple[_StepKey, Choice]]:
        for each in outcome.walk():
            for step in each.steps:
                if step.is_split:
                    yield _key(each, step), Choice(split=True)
                elif step.task and step.state == OK:
                    text = self._rewriter.rewritten(as_sent(step.answer, step.task.structure))
                    yield _key(each, step), Choice(substitute=text)


def _key(outcome: Outcome, step: Step) -> _StepKey:
    return outcome.chunk.file, outcome.chunk.number, outcome.chunk.start, *step.place


async def rename(database: Database, job: Job, request: pb.RenameTermRequest) -> pb.RenameTermResponse:
    renaming = _Renaming(job, request)
    models = [stage.models for stage in job.stages]
    renamed = await run_checks(Job, job.team, job.name, renaming.definition, job.settings, models)
    renamed.record_moves, renamed.renamed_stages = job.record_moves, job.renamed_stages
    async for outcomes in survey_files(database, job, job.definition.files):
        meant = [each for each in outcomes if renaming.look_at(each)]
        if meant and not request.dry_run:
            await _rewrite(database, renamed, renaming, meant)
    return renaming.response


async def _rewrite(
    database: Database, renamed: Job, renaming: _Renaming, outcomes: Sequence[Outcome]
) -> None:
    """The corrections go first, since a later stage's request holds them."""
    changed = {new.key: new for each in outcomes for new in renaming.corrections_in(each)}
    await database.write(_store_texts, renamed.id, list(changed.values()))
    chunks = [
        replace(each.chunk, corrections=[changed.get(old.key, old) for old in each.chunk.corrections])
        for each in outcomes
    ]
    choices = dict(pair for each in outcomes for pair in renaming.choices_in(each))
    await database.write(
        save_new_rows, await survey_with(database, renamed, chunks, partial(_choice_among, choices))
    )


def _choice_among(
    choices: Mapping[_StepKey, Choice], outcome: Outcome, step: Step, _: StoredState
) -> Choice | None:
    return choices.get(_key(outcome, step))


def _store_texts(session: Session, batch: str, changed: Sequence[Correction]) -> None:
    """Only their text: the job may have them at places that are not stored yet."""
    texts = {each.key: each.text for each in changed}
    stored = corrections.with_ids(session, batch, [each.id for each in changed])
    corrections.save(
        session, batch, [replace(each, text=texts[each.key]) for each in stored if each.key in texts]
    )
