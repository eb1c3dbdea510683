"""The bodies of /v1/knowledge."""

from datetime import datetime
from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from corral.api.rest.base import Reply, Request, examples

SearchMode = Literal["both", "vector", "keyword"]


class DocumentRequest(Request):
    """Has either `text` or `content`."""

    model_config = examples(
        {"name": "leave.md", "text": "# Leave\n\nEveryone has 28 days a year."}
    ) | ConfigDict(val_json_bytes="base64", ser_json_bytes="base64")

    name: str
    """Its ending gives the format: .md, .txt, .html, .pdf, .docx, .epub, .xlsx or .csv."""
    text: str | None = None
    content: bytes | None = None
    """The file, in base64."""
    language: str = ""
    """The whole collection's language from now on, as a BCP 47 tag. Empty leaves it as it is."""
    origin: str = ""
    """Where the caller has the file. It is only shown."""

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if (self.text is None) == (self.content is None):
            raise ValueError("send either `text` or `content`")
        return self


class Added(Reply):
    passages: int
    embedded: int
    """The texts that had to be embedded."""
    warnings: list[str]


class Collection(Reply):
    name: str
    documents: int
    passages: int
    model: str
    """The embedding model. Empty when it is searched by keywords alone."""
    language: str = ""
    """Its words are stemmed in this language. Empty is English."""
    outdated: bool = False
    """The embedding model has changed, so the next document that is added has all passages embedded anew."""


class CollectionList(Reply):
    collections: list[Collection]


class Document(Reply):
    name: str
    passages: int
    added_at: datetime
    origin: str = ""


class DocumentList(Reply):
    documents: list[Document]


class SearchRequest(Request):
    model_config = examples({"query": "How many days off do I get?", "collection": "handbook"})

    query: str
    collection: str = ""
    """Empty searches all of the team's."""
    limit: int = Field(5, ge=1, le=50)
    mode: SearchMode = "both"


class Passage(Reply):
    collection: str
    document: str
    place: str
    """Its heading or page, if it has one."""
    text: str
    score: float
    """Comparable within one search only."""


class Found(Reply):
    passages: list[Passage]
    warnings: list[str]
