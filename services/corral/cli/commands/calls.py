"""`corral calls`."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import typer

from corral.api.rest.calls import Call, ExplainedCall
from corral.cli.connection import with_client
from corral.cli.options import OfAgent, OfUser
from corral.cli.output import AsJson, harmless, local_time, note, print_json, print_table
from corral.cli.times import past_time
from corral.common.errors import invalid

app = typer.Typer()

_HEADINGS = ["started", "id", "team", "user", "model", "hosts", "wait", "took", "in", "out", "ended"]


@app.command()
def calls(
    request_id: Annotated[str, typer.Argument(metavar="[ID]", help="A reply's X-Request-Id.")] = "",
    at: Annotated[str, typer.Option(metavar="TIME", help="Started in this minute, such as 14:02.")] = "",
    since: Annotated[str, typer.Option(metavar="TIME", help="Such as 15m, 14:02 or 2026-01-31.")] = "",
    until: Annotated[str, typer.Option(metavar="TIME", help="Started before this.")] = "",
    outcome: Annotated[str, typer.Option(help="ok, stored, refused, failed or cancelled.")] = "",
    team: Annotated[str, typer.Option(help="By default an admin sees all teams, and others their own.")] = "",
    key: Annotated[str, typer.Option(metavar="ID", help="Only this key's.")] = "",
    user: OfUser = "",
    agent: OfAgent = "",
    run: Annotated[str, typer.Option(metavar="ID", help="Only this run's.")] = "",
    batch: Annotated[str, typer.Option(help="Only this batch's.")] = "",
    model: Annotated[str, typer.Option(help="Only this model's.")] = "",
    alias: Annotated[str, typer.Option(help="Only those that named this alias.")] = "",
    host: Annotated[str, typer.Option(help="Only those that ended on this host.")] = "",
    limit: Annotated[int, typer.Option(min=1, max=500, help="How many to list.")] = 20,
    after: Annotated[str, typer.Option(metavar="TOKEN", help="Go on from an earlier list.")] = "",
    as_json: AsJson = False,
) -> None:
    """List model calls and refusals, newest first, or explain those of one request."""
    if request_id:
        _explain(request_id, as_json)
        return
    wanted: dict[str, Any] = {"team": team, "key_id": key, "user": user, "agent": agent, "run_id": run}
    wanted |= {"batch": batch, "model": model, "alias": alias, "host": host, "outcome": outcome or None}
    wanted |= _period(at, since, until)
    page = with_client("gateway", lambda client: client.calls(**wanted, page_size=limit, page_token=after))
    if as_json:
        print_json(page)
    elif page.calls:
        print_table(_HEADINGS, map(_cells, page.calls))
        if page.next_page_token:
            note(f"There are more; add --after {page.next_page_token}")
    else:
        note("No such call is on record.")


def _period(at: str, since: str, until: str) -> dict[str, datetime]:
    now = datetime.now(UTC)
    if not at:
        return {name: past_time(text, now) for name, text in (("since", since), ("until", until)) if text}
    if since or until:
        raise invalid("Give either --at, or --since and --until.")
    minute = past_time(at, now).replace(second=0, microsecond=0)
    return {"since": minute, "until": minute + timedelta(minutes=1)}


def _cells(call: Call) -> list[object]:
    hosts = ", ".join(dict.fromkeys([*(each.host for each in call.failed_attempts), call.host]))
    names = [each or "-" for each in (call.team, call.user, call.model, hosts)]
    times = [f"{call.wait_seconds:.2f}", f"{call.seconds:.2f}"]
    return [
        local_time(call.started_at),
        call.id,
        *names,
        *times,
        call.prompt_tokens,
        call.output_tokens,
        _ending(call),
    ]


def _ending(call: Call) -> str:
    if call.status == 200:
        return call.outcome if call.reason in ("", "stop") else f"{call.outcome} ({call.reason})"
    more = f", and {call.repeats:,} more" if call.repeats else ""
    return f"{call.outcome} ({f'{call.status} {call.reason}'.strip()}){more}"


def _explain(request_id: str, as_json: bool) -> None:
    report = with_client("gateway", lambda client: client.get_call(request_id))
    if as_json:
        print_json(report)
        return
    blocks = (
        "\n".join(f"{name:8} {harmless(text)}" for name, text in _described(call) if text)
        for call in (*reversed(report.earlier), report)
    )
    print("\n\n".join(blocks))


def _described(call: ExplainedCall) -> Iterator[tuple[str, str]]:
    yield "request", f"{call.id}, {call.route}"
    yield "started", local_time(call.started_at)
    yield from {"team": call.team, "key": call.key_id, "user": call.user, "agent": call.agent}.items()
    yield from {"run": call.run_id, "batch": call.batch, "alias": call.alias, "model": call.model}.items()
    for each in call.failed_attempts:
        with_model = "" if each.model == call.model else f" with {each.model}"
        failure = f"{each.kind} after {each.seconds:.2f} s{': ' * bool(each.error)}{each.error}"
        yield "tried", f"{each.host}{with_model} ({each.host_reason}), {failure}"
    if call.host:
        yield "host", f"{call.host} ({call.host_reason})"
        cached = f" ({call.cached_tokens:,} cached)" if call.cached_tokens else ""
        yield "tokens", f"{call.prompt_tokens:,} read{cached}, {call.output_tokens:,} written"
    phases = {
        "waiting": call.wait_seconds,
        "loading": call.load_seconds,
        "to the first token": call.first_token_seconds,
    }
    parts = [f"{seconds:.2f} s {phase}" for phase, seconds in phases.items() if seconds >= 0.005]
    yield "took", "; ".join([f"{call.seconds:.2f} s", *parts])
    yield "ended", f"{_ending(call)}{': ' * bool(call.error)}{call.error}"
    yield "prompt", call.prompt
    yield "answer", call.answer
