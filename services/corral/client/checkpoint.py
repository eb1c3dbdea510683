"""The client's calls to the checkpoint service."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from corral.api.rest import batches as rest
from corral.api.rest.store import (
    AnswerPage,
    ExportedAnswer,
    Imported,
    ImportRequest,
    Pruned,
    PruneRequest,
    StoreStats,
)
from corral.client.transport import Transport, segment


def _path(name: str, action: str = "") -> str:
    return f"/v1/batches/{segment(name)}/{action}".rstrip("/")


class CheckpointCalls(Transport):
    """Where a batch's `definition` is left out, it is the one that last ran."""

    async def batches(self) -> rest.BatchList:
        return await self._call(rest.BatchList, "GET", "/v1/batches")

    async def get_batch(self, name: str) -> rest.Batch:
        return await self._call(rest.Batch, "GET", _path(name))

    async def delete_batch(self, name: str) -> None:
        await self._send("DELETE", _path(name))

    async def missing_parts(self, name: str, ids: Sequence[str]) -> list[str]:
        body = rest.PartIds(ids=list(ids))
        return (await self._call(rest.PartList, "POST", _path(name, "parts/missing"), body)).ids

    async def upload_parts(self, name: str, texts: Sequence[str]) -> list[str]:
        return (
            await self._call(rest.PartList, "POST", _path(name, "parts"), rest.Parts(texts=list(texts)))
        ).ids

    async def plan_batch(
        self, name: str, definition: rest.Definition | None = None, *, only: Sequence[str] = ()
    ) -> rest.Plan:
        body = rest.PlanRequest(definition=definition, only=list(only))
        return await self._call(rest.Plan, "POST", _path(name, "plan"), body)

    async def run_batch(
        self,
        name: str,
        definition: rest.Definition | None = None,
        *,
        only: Sequence[str] = (),
        max_calls: int | None = None,
        patience_seconds: float | None = None,
        chunks: Sequence[rest.ChunkAddress] = (),
    ) -> rest.Batch:
        """Returns at once; `get_batch` follows the run."""
        body = rest.RunBatchRequest(
            definition=definition,
            only=list(only),
            max_calls=max_calls,
            patience_seconds=patience_seconds,
            chunks=list(chunks),
        )
        return await self._call(rest.Batch, "POST", _path(name, "run"), body)

    async def cancel_batch(self, name: str, *, run_id: str = "") -> rest.Batch:
        return await self._call(rest.Batch, "POST", _path(name, "cancel"), run_id=run_id)

    async def chunks(
        self,
        name: str,
        *,
        file: str = "",
        state: rest.ChunkState | None = None,
        text: bool = True,
        run_id: str = "",
        paragraphs: bool = False,
    ) -> AsyncGenerator[rest.Chunk, None]:
        wanted = {"file": file, "state": state, "text": text, "run_id": run_id, "paragraphs": paragraphs}
        async with aclosing(
            self._events(rest.ChunkList, "GET", _path(name, "chunks"), None, **wanted)
        ) as pages:
            async for page in pages:
                for chunk in page.chunks:
                    yield chunk

    async def show_chunk(
        self, name: str, chunk: rest.ChunkAddress, definition: rest.Definition | None = None
    ) -> rest.ChunkTrace:
        body = rest.ShowRequest(definition=definition, chunk=chunk)
        return await self._call(rest.ChunkTrace, "POST", _path(name, "show"), body)

    async def reroll(
        self,
        name: str,
        chunks: Sequence[rest.ChunkAddress] = (),
        definition: rest.Definition | None = None,
        *,
        flagged: bool = False,
        stage: str = "",
    ) -> int:
        body = rest.RerollRequest(definition=definition, chunks=list(chunks), flagged=flagged, stage=stage)
        return (await self._call(rest.Rerolled, "POST", _path(name, "reroll"), body)).rerolled

    async def correct(
        self,
        name: str,
        chunk: rest.ChunkAddress,
        text: str | None,
        definition: rest.Definition | None = None,
        *,
        stage: str = "",
        confirm: bool = False,
        revision: str = "",
        paragraph: int = 0,
        here_only: bool = False,
    ) -> rest.Chunk:
        """A `text` of None takes the correction back, or with `confirm` lets it stand as it is."""
        body = rest.CorrectRequest(
            definition=definition,
            chunk=chunk,
            text=text or "",
            stage=stage,
            remove=text is None and not confirm,
            confirm=confirm,
            revision=revision,
            paragraph=paragraph,
            here_only=here_only,
        )
        return await self._call(rest.Chunk, "POST", _path(name, "correct"), body)

    async def corrections(self, name: str, *, kept: bool = False) -> AsyncGenerator[rest.Correction, None]:
        after: str | None = ""
        while after is not None:
            page = await self._call(
                rest.CorrectionPage, "GET", _path(name, "corrections"), after=after, kept=kept
            )
            for correction in page.corrections:
                yield correction
            after = page.next or None

    async def import_corrections(
        self, name: str, corrections: Sequence[rest.Correction]
    ) -> rest.ImportedCorrections:
        body = rest.ImportCorrectionsRequest(corrections=list(corrections))
        return await self._call(rest.ImportedCorrections, "POST", _path(name, "corrections"), body)

    async def keep_files(self, name: str, files: Sequence[str] = (), *, release: bool = False) -> list[str]:
        """Returns the files that were kept, or released."""
        body = rest.KeepRequest(files=list(files), release=release)
        return (await self._call(rest.KeptFiles, "POST", _path(name, "keep"), body)).files

    async def rename_term(
        self,
        name: str,
        old: str,
        new: str,
        definition: rest.Definition | None = None,
        *,
        everywhere: bool = False,
        dry_run: bool = False,
    ) -> rest.Renamed:
        """`definition` has the old target, and every later one must have the new."""
        body = rest.RenameRequest(
            definition=definition, old=old, new=new, everywhere=everywhere, dry_run=dry_run
        )
        return await self._call(rest.Renamed, "POST", _path(name, "rename"), body)

    async def store_stats(self) -> StoreStats:
        return await self._call(StoreStats, "GET", "/v1/store")

    async def export_answers(self, *, model: str = "") -> AsyncGenerator[ExportedAnswer, None]:
        after: str | None = ""
        while after is not None:
            page = await self._call(AnswerPage, "GET", "/v1/store/answers", after=after, model=model)
            for answer in page.answers:
                yield answer
            after = page.next or None

    async def import_answers(self, answers: Sequence[ExportedAnswer]) -> Imported:
        return await self._call(Imported, "POST", "/v1/store/answers", ImportRequest(answers=list(answers)))

    async def prune_store(self, *, dry_run: bool = False, unused_days: float = 0, model: str = "") -> Pruned:
        body = PruneRequest(dry_run=dry_run, unused_days=unused_days, model=model)
        return await self._call(Pruned, "POST", "/v1/store/prune", body)
