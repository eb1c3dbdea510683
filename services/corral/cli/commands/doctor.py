"""`corral doctor`."""

import typer

from corral.api.rest.tools import Tool
from corral.cli.connection import with_client
from corral.cli.diagnosis import (
    Finding,
    about_approvals,
    about_host_settings,
    about_hosts,
    about_models,
    about_services,
    how_to_run_unasked,
)
from corral.cli.fleet_advice import about_performance
from corral.cli.output import AsJson, note, print_json, print_table
from corral.client import Client
from corral.common.config.loading import find_config, load_config

app = typer.Typer()


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Check the config, the hosts, the models and the tools, and say what to fix."""
    path = find_config()
    config = load_config(path)

    async def examine(client: Client) -> tuple[list[Finding], list[Tool]]:
        tools: list[Tool] = []
        findings = [Finding("ok", "config", str(path or "there is no file, so the defaults apply"))]
        health = await client.health()
        if not health.services:  # without a valid key the list is empty, and the next call raises the cause
            await client.hosts()
        up = {part.name for part in health.services if part.healthy}
        if "gateway" in up:
            hosts = (await client.hosts()).hosts
            findings += [*about_hosts(hosts), *about_host_settings(config, hosts), *about_performance(hosts)]
            findings += about_models(config, (await client.models()).data)
        findings += about_services(health)
        if "broker" in up:
            tools, skills = (await client.tools()).tools, await client.skills()
            findings.append(Finding("ok", "tools", f"tools: {len(tools)}, skills: {len(skills.skills)}"))
            findings += about_approvals(tools)
            findings += [Finding("problem", f"skill {each.path}", each.reason) for each in skills.unusable]
        return findings, tools

    findings, tools = with_client("agent", examine)
    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        print_table(["state", "what", "detail"], findings)
        if advice := how_to_run_unasked(tools):
            note(f"\n{advice}")
    raise typer.Exit(any(finding.level == "problem" for finding in findings))
