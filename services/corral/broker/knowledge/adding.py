"""Adds a document, and embeds only the texts that are new to the team."""

from typing import Any

from corral.api.v1 import broker_pb2 as pb
from corral.broker.embedding import Embedder, EmbeddingModel
from corral.broker.knowledge import changes, store
from corral.broker.knowledge.passages import passages_of
from corral.common.database import Database, storable
from corral.common.errors import unavailable
from corral.common.parsing import run_parser
from corral.common.sql import add_missing, in_groups
from corral.formats.sections import sections_of

_TEXTS_PER_CALL = 32
_NO_MODEL = EmbeddingModel("", "")
_KEYWORDS_ALONE = (
    "No host has an embedding model, so this is searched by keywords alone; "
    "run `corral hosts pull all-minilm`, and add it again."
)


async def add_document(
    request: pb.AddDocumentRequest, team: str, database: Database, embedder: Embedder
) -> pb.AddDocumentResponse:
    held = next(
        (c for c in await database.read(store.collections, team) if c.name == request.collection), None
    )
    language = request.language or (held.language if held else "")
    rows, warnings = await run_parser(_read, request.name, request.content, language)
    used = EmbeddingModel(held.model, held.digest) if held and held.digest else None
    model, texts = await embedder.model(used), {}
    if used and not model:
        raise unavailable(f"No host has the embedding model; check `models.embedding`, or pull {used.name}.")
    if model:
        texts = {row["text_hash"]: row["headings"] + row["text"] for row in rows}
        for known in await database.read(store.embedded_among, team, model.digest, list(texts)):
            del texts[known]
        if held and held.digest != model.digest:
            texts |= await database.read(store.texts_to_embed, held, model.digest)
        await _embed(texts, model, team, database, embedder)
    document = changes.NewDocument(request.name, rows, language, storable(request.origin))
    await database.write(changes.put_document, team, request.collection, document, model or _NO_MODEL)
    return pb.AddDocumentResponse(
        passages=len(rows), embedded=len(texts), warnings=warnings if model else [*warnings, _KEYWORDS_ALONE]
    )


def _read(name: str, content: bytes, language: str) -> tuple[list[dict[str, Any]], list[str]]:
    """The rows of its passages, and warnings."""
    sections = sections_of(name, content)
    advice = "It is read as the former. If that is wrong, give the table one row of names, and add it again."
    warnings = [
        f"{', '.join([name, *each.headings])}: {each.doubt}. {advice}" for each in sections if each.doubt
    ]
    return [passage.columns(language) for passage in passages_of(name, sections)], warnings


async def _embed(
    texts: dict[str, str], model: EmbeddingModel, team: str, database: Database, embedder: Embedder
) -> None:
    """Each call's vectors are stored at once, so that an add that is cut short is not paid for again."""
    for hashes in in_groups(texts, _TEXTS_PER_CALL):
        vectors = await embedder.embed(model, [texts[each] for each in hashes], in_bulk=True)
        rows = [
            {"team": team, "text_hash": text_hash, "digest": model.digest, "vector": vector.tobytes()}
            for text_hash, vector in zip(hashes, vectors, strict=True)
        ]
        await database.write(add_missing, store.EMBEDDINGS, rows)
