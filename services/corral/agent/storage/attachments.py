"""Stores the large parts of a task beside its run. Each function is a part of a transaction."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import TypeAdapter
from sqlmodel import Session, delete, func, select

from corral.agent.state.records import Attachments, Passage
from corral.agent.state.run import Run
from corral.agent.tables import AttachmentRow

_PASSAGES = TypeAdapter(tuple[Passage, ...])


def save(db: Session, run: Run) -> Run:
    """Stores the run's attachments, and returns it without its files' text, so that this can be freed."""
    given = run.attached.model_dump_json(exclude_defaults=True)
    passages_json = _PASSAGES.dump_json(run.attached.passages).decode()
    db.add(AttachmentRow(run_id=run.id, attachments_json=given, passages_json=passages_json))
    return replace(run, attached=run.attached.model_copy(update={"passages": ()}))


def load(db: Session, run: Run) -> Run:
    query = select(AttachmentRow.attachments_json).where(AttachmentRow.run_id == run.id)
    text = db.exec(query).first() if run.task.has_attachments else None
    return replace(run, attached=Attachments.model_validate_json(text)) if text else run


def with_newest_images(db: Session, earlier: Sequence[Run], run: Run, most_bytes: int) -> list[Run]:
    """The session's earlier runs with their images loaded, from the newest back, up to `most_bytes`."""
    loaded, room = list(earlier), most_bytes - sum(map(len, run.attached.images))
    for index, each in reversed(list(enumerate(earlier))):
        if each.task.image_count:
            size = select(func.length(AttachmentRow.attachments_json)).where(AttachmentRow.run_id == each.id)
            if (room := room - (db.exec(size).first() or 0)) < 0:
                break
            loaded[index] = load(db, each)
    return loaded


def passages(db: Session, run_ids: Sequence[str], most_chars: int) -> list[Passage]:
    """The passages of these runs' files, from the newest back, up to `most_chars`.

    Of two files with one name, the later wins.
    """
    found: list[Passage] = []
    for run_id in reversed(run_ids):
        text = db.exec(select(AttachmentRow.passages_json).where(AttachmentRow.run_id == run_id)).first()
        later = {each.file for each in found}
        own = [each for each in _PASSAGES.validate_json(text or "[]") if each.file not in later]
        most_chars -= sum(len(each.text) for each in own)
        if found and most_chars < 0:
            break
        found[:0] = own
    return found


def drop(db: Session, run_id: str) -> None:
    db.exec(delete(AttachmentRow).filter_by(run_id=run_id))
