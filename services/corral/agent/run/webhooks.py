"""Sends each run that has a webhook to it once it has ended, at least once."""

import asyncio
import hmac
import time
from base64 import b64encode
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

import httpx
import structlog
from sqlmodel import Session, col, delete, or_, select, update

from corral.agent.state.run import Tally
from corral.agent.storage.journal import run_of
from corral.agent.tables import DeliveryRow, RunRow, TickRow
from corral.common import metrics
from corral.common.config.schedules import Webhook
from corral.common.config.server import is_loopback
from corral.common.jsontext import to_json
from corral.common.runtime import Runtime
from corral.common.tasks import cancel_all, keep_repeating

SENT = metrics.counter("webhook_attempts_total", "Tries to deliver a run, by what came of them.", "delivery")

_POLL_SECONDS, _TIMEOUT_SECONDS = 0.5, 10
# How long a replica has a delivery to itself. If it dies, another takes the delivery after this time.
_LEASE = timedelta(seconds=3 * _TIMEOUT_SECONDS)
_PAUSES_SECONDS = (1, 5, 30, 120, 600, 3600, 3 * 3600, 8 * 3600)
_AT_ONCE = 20

log = structlog.get_logger()


def signed_headers(key: bytes, message_id: str, timestamp: int, body: bytes) -> dict[str, str]:
    """The headers of the Standard Webhooks specification."""
    signature = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }


def _body(run: RunRow, tick: TickRow | None) -> bytes:
    tally = Tally.model_validate_json(run.tally_json).model_dump(mode="json", exclude={"awaited"})
    data = {
        "schedule": run.schedule,
        "team": run.team,
        "due_at": tick and tick.at.isoformat(),
        "run_id": run.id,
    }
    data |= run_of(run).task.model_dump(include={"agent", "agent_version", "user", "metadata"})
    return to_json({"type": "run.ended", "timestamp": tally.pop("ended_at"), "data": data | tally}).encode()


async def keep_delivering(runtime: Runtime) -> None:
    """Each webhook gets its next deliveries when its last have ended, so a slow one holds up no other."""
    sending: dict[asyncio.Task[None], str] = {}

    async def start_ready() -> None:
        for ended in [task for task in sending if task.done()]:
            del sending[ended]
            ended.result()
        for delivery, run, tick in await runtime.database.read(
            _ready, datetime.now(UTC), {*sending.values()}
        ):
            sending[asyncio.create_task(_deliver(runtime, delivery, run, tick))] = delivery.webhook

    try:
        await keep_repeating(start_ready, _POLL_SECONDS)
    finally:
        await cancel_all(sending)


async def _deliver(runtime: Runtime, delivery: DeliveryRow, run: RunRow | None, tick: TickRow | None) -> None:
    if not await runtime.database.write(_claim, delivery, datetime.now(UTC) + _LEASE):
        return
    if run is None:
        failure = "The run was deleted."
    elif hook := runtime.config.webhook_for(delivery.team, delivery.webhook):
        failure = await _post(
            hook, f"tick_{delivery.tick_id}" if delivery.tick_id else run.id, _body(run, tick)
        )
    else:
        failure = f"The webhook '{delivery.webhook}' is no longer in the config."
    state, retry_at = "failed" if failure else "delivered", None
    if failure and run and delivery.attempts < len(_PAUSES_SECONDS):
        state, retry_at = "pending", datetime.now(UTC) + timedelta(seconds=_PAUSES_SECONDS[delivery.attempts])
    if failure:
        log.warning("webhook failed", webhook=delivery.webhook, run_id=delivery.run_id, cause=failure)
    SENT.labels(state).inc()
    await runtime.database.write(_record_attempt, delivery, state, failure, retry_at)


async def _post(hook: Webhook, message_id: str, body: bytes) -> str:
    """Posts the body.

    Returns why that failed, or "". The URL is left out of the cause: it is often a secret.
    """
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


def _ready(
    db: Session, now: datetime, busy: Collection[str]
) -> list[tuple[DeliveryRow, RunRow | None, TickRow | None]]:
    query = select(DeliveryRow, RunRow, TickRow).select_from(DeliveryRow)
    query = query.outerjoin(RunRow, col(RunRow.id) == DeliveryRow.run_id)
    query = query.outerjoin(TickRow, col(TickRow.id) == DeliveryRow.tick_id)
    query = query.where(col(DeliveryRow.webhook).not_in(busy))
    is_over = or_(col(RunRow.ended_at).is_not(None), col(RunRow.id).is_(None))
    query = query.where(col(DeliveryRow.deliver_at) <= now, is_over).order_by(col(DeliveryRow.deliver_at))
    return list(db.exec(query.limit(_AT_ONCE)))


def _claim(db: Session, delivery: DeliveryRow, until: datetime) -> bool:
    """Takes the next attempt for this replica. False if another replica has taken it."""
    unchanged = update(DeliveryRow).filter_by(run_id=delivery.run_id, attempts=delivery.attempts)
    return bool(db.exec(unchanged.values(attempts=delivery.attempts + 1, deliver_at=until)).rowcount)


def _record_attempt(
    db: Session, delivery: DeliveryRow, state: str, failure: str, retry_at: datetime | None
) -> None:
    ours = {"run_id": delivery.run_id, "attempts": delivery.attempts + 1}
    change = update(DeliveryRow).values(deliver_at=retry_at) if retry_at else delete(DeliveryRow)
    if db.exec(change.filter_by(**ours)).rowcount:
        db.exec(update(TickRow).filter_by(id=delivery.tick_id).values(delivery=state, detail=failure))
