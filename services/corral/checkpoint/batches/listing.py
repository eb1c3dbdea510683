"""Lists a batch's corrections, a page at a time."""

import sqlalchemy as sa
from sqlmodel import Session

from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.batches import corrections
from corral.checkpoint.batches.corrections import BY_HASH, CORRECTIONS
from corral.checkpoint.batches.edited_records import ids_in_use
from corral.checkpoint.batches.stored_batches import LastRun
from corral.common.database import storable

_PAGE_CORRECTIONS, _PAGE_CHARS = 500, 1 << 20


def list_page(session: Session, batch: str, request: pb.ListCorrectionsRequest) -> pb.ListCorrectionsResponse:
    key = (CORRECTIONS.c.source, CORRECTIONS.c.stage)
    after = storable(request.after).partition(" ")[::2]
    query = corrections.of_batch(batch).where(
        sa.tuple_(*key) > after, *[~CORRECTIONS.c.kept] * (not request.kept)
    )
    page, size = pb.ListCorrectionsResponse(), 0
    for row in session.connection().execute(query.order_by(*key).limit(_PAGE_CORRECTIONS)).all():
        page.corrections.add(
            file=row.file,
            start=max(row.start, 0),
            source=row.source_text,
            text=row.text,
            stage=row.stage,
            kept=row.kept,
            record=row.source if row.start == BY_HASH else "",
            created_at=row.created_at,
            unused=not row.length,
        )
        size += len(row.source_text) + len(row.text)
        if size > _PAGE_CHARS or len(page.corrections) == _PAGE_CORRECTIONS:
            page.next = f"{row.source} {row.stage}"
            break
    if of_records := [each for each in page.corrections if each.record]:
        last, ids = LastRun.read(session, batch), {each.record for each in of_records}
        in_use = ids_in_use(session, batch, last.definition, last.settings, ids) if last else set()
        for each in of_records:
            each.unused = each.record not in in_use
    return page
