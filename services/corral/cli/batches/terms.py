"""Has a batch's model propose names and terms for its glossary. The calls are a batch of their own."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Set
from dataclasses import replace

from ahocorasick_rs import AhoCorasick, MatchKind

from corral.api.batches.paragraphs import context_around
from corral.api.batches.settings import Gates, Settings, Stage
from corral.api.batches.tags import prose_of
from corral.api.batches.templates import fields_used, parse_prompts
from corral.api.batches.terms import joins_a_word
from corral.cli.batches.loading import LoadedBatch
from corral.client import Client

_PROMPT = """List the names of people, places and groups in this text, and its special or invented terms. \
Give each `source` exactly as the text writes it, and as its `target` a translation {{ brief.into }}

Text:
"""
_TERM = {
    "type": "object",
    "properties": {"source": {"type": "string"}, "target": {"type": "string"}},
    "required": ["source", "target"],
}
_SCHEMA = {
    "type": "object",
    "properties": {"terms": {"type": "array", "items": _TERM, "maxItems": 30}},
    "required": ["terms"],
}
_ANSWER_TOKENS = 1024
_LONGEST_TERM, _EXAMPLE_CHARS = 80, 40


def terms_batch(batch: LoadedBatch) -> LoadedBatch:
    """The same sources, with the first stage's model."""
    file, first = batch.file, batch.file.stages[0]
    prompts = parse_prompts(file, records=batch.definition.records)
    fields = fields_used(file, records=batch.definition.records)
    blank: dict[str, str] = defaultdict(lambda: "…")
    values = {"brief": file.brief, "field": blank, "context": blank}
    task = " ".join(template.render(values) for template in prompts[0]).strip()
    into = f"into the language whose code is {file.language}." if file.language else f"for this task: {task}"
    stage = Stage.model_validate(
        {
            "name": "terms",
            "model": first.model,
            "prompt": _PROMPT + "\n\n".join(f"{{{{ {name} }}}}" for name in fields),
            "options": first.options | {"num_predict": _ANSWER_TOKENS},
            "think": False,
            "schema": _SCHEMA,
            "glossary": False,
            "gates": Gates(echo=False),
        }
    )
    settings = Settings(brief={"into": into}, chunk=file.chunk, stages=[stage])
    return replace(
        batch,
        file=file.model_copy(update={"name": f"{file.name[:94]} terms"}),
        definition=batch.definition.model_copy(update={"settings": settings, "glossary": []}),
    )


async def proposed_rows(
    client: Client, name: str, known: Set[str], least_count: int
) -> list[dict[str, str | int]]:
    """The commonest first. The counts are the text's own, so a term that the model made up is left out."""
    targets: dict[str, Counter[str]] = defaultdict(Counter)
    async for chunk in client.chunks(name, state="ok"):
        for term in json.loads(chunk.output)["terms"] if chunk.output else ():
            source, target = (" ".join(term[key].split()).removesuffix("*") for key in ("source", "target"))
            if any(map(str.isalpha, source)) and max(len(source), len(target)) <= _LONGEST_TERM:
                targets[source][target] += 1
    if not (spellings := sorted(targets.keys() | known - {""})):
        return []
    automaton = AhoCorasick(spellings, matchkind=MatchKind.LeftmostLongest)
    counts, examples = Counter[str](), dict[str, str]()
    async for chunk in client.chunks(name):
        for source, example in _occurrences(automaton, " ".join(prose_of(chunk.source).split())):
            counts[source] += 1
            examples[source] = examples.get(source, example)
    return [
        {
            "source": source,
            "target": targets[source].most_common(1)[0][0],
            "status": "proposed",
            "count": count,
            "example": examples[source],
        }
        for source, count in counts.most_common()
        if count >= least_count and source not in known
    ]


def _occurrences(automaton: AhoCorasick, text: str) -> Iterator[tuple[str, str]]:
    for _, start, end in automaton.find_matches_as_indexes(text):
        edges = (text[max(start - 1, 0) : start + 1], text[end - 1 : end + 1])
        if not any(len(pair) == 2 and all(map(joins_a_word, pair)) for pair in edges[start == 0 :]):
            yield text[start:end], text[start:end].join(context_around(text, start, end, _EXAMPLE_CHARS))
