"""Keeps two folders whose batch files have the same `name` from sharing corrections by accident."""

from pathlib import Path

from corral.api.errors import Code, CorralError
from corral.cli.batches.confirming import confirm
from corral.cli.batches.loading import LoadedBatch
from corral.client import Client
from corral.common.errors import conflict


async def other_folder(client: Client, batch: LoadedBatch) -> str:
    """Says so if a batch of this name last ran from another folder, unless that was moved here."""
    try:
        origin = (await client.get_batch(batch.name)).origin
    except CorralError as error:
        if error.code is not Code.NOT_FOUND:
            raise
        return ""
    if origin in ("", batch.definition.origin):
        return ""
    parts = list({part for file in batch.definition.files for part in file.parts})
    is_gone = not Path(origin).is_dir()  # noqa: ASYNC240
    if is_gone and len(await client.missing_parts(batch.name, parts)) < len(parts):
        return ""
    return (
        f"A batch named '{batch.name}' last ran from {origin}, and this folder would share its corrections."
    )


def ask_which(problem: str) -> None:
    advice = (
        "If it is the same work, say so with `corral batch run --same`; else give this one another `name`."
    )
    if not confirm(f"{problem} Is it the same work?"):
        raise conflict(f"{problem} {advice}")
