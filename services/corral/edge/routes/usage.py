"""What each team has used, and what the store has saved it."""

from datetime import date

from corral.api.rest.usage import BudgetState, ModelUsage, SplitBy, TeamUsage, UsageReport, UsageSplit
from corral.api.v1 import checkpoint_pb2, common_pb2, gateway_pb2
from corral.edge.context import Services, new_router
from corral.edge.translate import to_body, to_message

router = new_router("usage")


@router.get("/v1/usage")
async def get_usage(
    peers: Services,
    team: str = "",
    since: date | None = None,
    until: date | None = None,
    by: SplitBy | None = None,
) -> UsageReport:
    """An admin gets every team, and any other key its own. Days are in UTC, and both ends count."""
    query = to_message(common_pb2.UsageQuery, team=team, since=str(since or ""), until=str(until or ""))
    used = await peers.gateway.GetUsage(gateway_pb2.GetUsageRequest(query=query, split_by=by or ""))
    saved = (await peers.checkpoint.GetSavings(checkpoint_pb2.GetSavingsRequest(query=query))).rows
    names = {row.team for rows in (used.rows, used.splits, used.budgets, saved) for row in rows}
    teams = {name: TeamUsage(team=name) for name in sorted(names)}
    for row in used.rows:
        total = teams[row.team]
        total.models.append(to_body(ModelUsage, row))
        total.calls += row.calls
        total.prompt_tokens += row.prompt_tokens
        total.output_tokens += row.output_tokens
        total.host_seconds += row.host_seconds
    for split in used.splits:
        teams[split.team].splits.append(to_body(UsageSplit, split))
    for budget in used.budgets:
        teams[budget.team].budget = to_body(BudgetState, budget)
    for saving in saved:
        total = teams[saving.team]
        total.calls_saved, total.host_seconds_saved = saving.calls, saving.host_seconds
    return UsageReport(teams=list(teams.values()))
