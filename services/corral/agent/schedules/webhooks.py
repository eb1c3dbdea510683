"""Sends each scheduled run that has ended to its webhook, at least once."""

import asyncio
import hmac
import time
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx
import structlog
from sqlmodel import Session, col, or_, select, update

from corral.agent.run import Tally
from corral.agent.tables import RunRow, TickRow
from corral.common import metrics
from corral.common.config.schedules import Webhook
from corral.common.config.server import is_loopback
from corral.common.jsontext import to_json
from corral.common.runtime import Runtime
from corral.common.tasks import keep_repeating

SENT = metrics.counter("webhook_attempts_total", "Tries to deliver a run, by what came of them.", "delivery")

_POLL_SECONDS, _TIMEOUT_SECONDS = 0.5, 10
_CLAIM = timedelta(seconds=3 * _TIMEOUT_SECONDS)
_PAUSES_SECONDS = (1, 5, 30, 120, 600, 3600, 3 * 3600, 8 * 3600)
_AT_ONCE = 20

log = structlog.get_logger()


def signed_headers(key: bytes, message_id: str, timestamp: int, body: bytes) -> dict[str, str]:
    signature = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }


def _body(tick: TickRow, run: RunRow) -> bytes:
    tally = Tally.model_validate_json(run.tally_json).model_dump(mode="json", exclude={"awaited"})
    data = {"schedule": tick.schedule, "team": tick.team, "due_at": tick.at.isoformat(), "run_id": run.id}
    return to_json({"type": "run.ended", "timestamp": tally.pop("ended_at"), "data": data | tally}).encode()


async def keep_delivering(runtime: Runtime) -> None:
    async def deliver_ready() -> None:
        ready = await runtime.database.read(_ready, datetime.now(UTC))
        await asyncio.gather(*(_deliver(runtime, tick, run) for tick, run in ready))

    await keep_repeating(deliver_ready, _POLL_SECONDS)


async def _deliver(runtime: Runtime, tick: TickRow, run: RunRow | None) -> None:
    claim = {"attempts": tick.attempts + 1, "deliver_at": datetime.now(UTC) + _CLAIM}
    if not await runtime.database.write(_change, tick.id, tick.attempts, claim):
        return
    if run is None:
        failure = "The run was deleted."
    elif hook := runtime.config.webhook_for(tick.team, tick.webhook):
        failure = await _post(hook, f"tick_{tick.id}", _body(tick, run))
    else:
        failure = f"The webhook '{tick.webhook}' is no longer in the config."
    changes: dict[str, Any] = {"delivery": "failed" if failure else "delivered", "deliver_at": None}
    if failure and run and tick.attempts < len(_PAUSES_SECONDS):
        again = datetime.now(UTC) + timedelta(seconds=_PAUSES_SECONDS[tick.attempts])
        changes = {"delivery": "pending", "deliver_at": again}
    if failure:
        log.warning("webhook failed", webhook=tick.webhook, run_id=tick.run_id, cause=failure)
    SENT.labels(changes["delivery"]).inc()
    await runtime.database.write(_change, tick.id, tick.attempts + 1, changes | {"detail": failure})


async def _post(hook: Webhook, message_id: str, body: bytes) -> str:
    """Why it failed, in words without the URL, which is often a secret. Empty if it did not."""
    headers = hook.headers | signed_headers(hook.key, message_id, int(time.time()), body)
    try:
        async with (
            asyncio.timeout(_TIMEOUT_SECONDS),
            httpx.AsyncClient(timeout=None, trust_env=not is_loopback(httpx.URL(hook.url).host)) as http,
            http.stream("POST", hook.url, content=body, headers=headers) as response,
        ):
            return "" if response.is_success else f"It answered {response.status_code}."
    except (httpx.HTTPError, httpx.InvalidURL, TimeoutError, ValueError) as error:
        return f"It was not reached ({type(error).__name__})."


def _ready(db: Session, now: datetime) -> list[tuple[TickRow, RunRow | None]]:
    query = select(TickRow, RunRow).outerjoin(RunRow, col(RunRow.id) == TickRow.run_id)
    is_over = or_(col(RunRow.ended_at).is_not(None), col(RunRow.id).is_(None))
    query = query.where(col(TickRow.deliver_at) <= now, is_over).order_by(col(TickRow.deliver_at))
    return list(db.exec(query.limit(_AT_ONCE)))


def _change(db: Session, tick_id: str, attempts: int, changes: dict[str, Any]) -> bool:
    """False if another replica has made an attempt since."""
    return bool(db.exec(update(TickRow).filter_by(id=tick_id, attempts=attempts).values(changes)).rowcount)
