"""The tool through which a model searches the team's collections."""

from collections.abc import Sequence

from corral.api.v1 import broker_pb2 as pb
from corral.broker.knowledge.search import Search
from corral.broker.tools import Arguments, Result, Tool, once_unlocked, takes, text

SEARCH_KNOWLEDGE = "search_knowledge"

_PASSAGES = 4
_MOST_NAMED = 8


def search_tool(search: Search) -> Tool:
    async def run(arguments: Arguments) -> Result:
        request = pb.SearchKnowledgeRequest(
            query=arguments["question"], collection=arguments.get("collection", ""), limit=_PASSAGES
        )
        found = await search.find(request)
        sources = [f"{p.collection}/{p.document}{f' ({p.place})' if p.place else ''}" for p in found.passages]
        quoted = [f"From {source}:\n{p.text}" for source, p in zip(sources, found.passages, strict=True)]
        return Result(
            "\n\n".join([*(quoted or ["No passage matches."]), *found.warnings]), sources=tuple(sources)
        )

    return Tool(
        SEARCH_KNOWLEDGE,
        "Search the team's documents for passages that answer a question.",
        takes("collection", question=text("What to find out."), collection=text("Leave it out for all.")),
        run,
        tags=("knowledge",),
        read_only=True,
        useful_for=once_unlocked,
    )


def about(tool: Tool, collections: Sequence[str]) -> str:
    return f"{tool.description.rstrip('.')}, in: {', '.join(collections[:_MOST_NAMED])}."
