"""The query parameters by which both runs and sessions are listed."""

from typing import Annotated, Any

from fastapi import Depends, Query

from corral.common.errors import invalid


async def _filter(
    agent: str = "",
    user: str = "",
    metadata: Annotated[list[str] | None, Query(description="`KEY=VALUE`. May be repeated.")] = None,
    search: Annotated[str, Query(description="Words that the input has, in any case and order.")] = "",
) -> dict[str, Any]:
    pairs = [each.partition("=") for each in metadata or ()]
    labels = {key: value for key, equals, value in pairs if equals}
    if len(labels) < len(pairs):
        raise invalid("Write each `metadata` as KEY=VALUE, and each key once.")
    return {"agent": agent, "user": user, "metadata": labels, "search": search}


Filter = Annotated[dict[str, Any], Depends(_filter)]
