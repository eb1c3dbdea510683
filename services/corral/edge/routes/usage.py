"""What each team has used, and what the store has saved it."""

from datetime import date

from corral.api.rest.usage import ModelUsage, TeamUsage, UsageReport
from corral.api.v1 import checkpoint_pb2, common_pb2, gateway_pb2
from corral.edge.context import Services, new_router
from corral.edge.translate import to_body, to_message

router = new_router("usage")


@router.get("/v1/usage")
async def get_usage(
    peers: Services, team: str = "", since: date | None = None, until: date | None = None
) -> UsageReport:
    """An admin gets every team, and any other key its own. Days are in UTC, and both ends count."""
    query = to_message(common_pb2.UsageQuery, team=team, since=str(since or ""), until=str(until or ""))
    used = (await peers.gateway.GetUsage(gateway_pb2.GetUsageRequest(query=query))).rows
    saved = (await peers.checkpoint.GetSavings(checkpoint_pb2.GetSavingsRequest(query=query))).rows
    names = {row.team for row in used} | {row.team for row in saved}
    teams = {name: TeamUsage(team=name) for name in sorted(names)}
    for row in used:
        total = teams[row.team]
        total.models.append(to_body(ModelUsage, row))
        total.calls += row.calls
        total.prompt_tokens += row.prompt_tokens
        total.output_tokens += row.output_tokens
        total.host_seconds += row.host_seconds
    for saving in saved:
        total = teams[saving.team]
        total.calls_saved, total.host_seconds_saved = saving.calls, saving.host_seconds
    return UsageReport(teams=list(teams.values()))
