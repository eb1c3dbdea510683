"""`corral doctor`."""

import typer

from corral.cli.connection import with_client
from corral.cli.diagnosis import Finding, about_hosts, about_models, about_services
from corral.cli.output import AsJson, print_json, print_table
from corral.client import Client
from corral.common.config.loading import find_config, load_config

app = typer.Typer()


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Check the config, the hosts, the models and the tools, and say what to fix."""
    path = find_config()
    config = load_config(path)

    async def examine(client: Client) -> list[Finding]:
        findings = [Finding("ok", "config", str(path or "there is no file, so the defaults apply"))]
        health = await client.health()
        up = {part.name for part in health.services if part.healthy}
        if "gateway" in up:
            findings += about_hosts((await client.hosts()).hosts)
            findings += about_models(config, (await client.models()).data)
        findings += about_services(health)
        if "broker" in up:
            tools, skills = await client.tools(), await client.skills()
            findings.append(
                Finding("ok", "tools", f"tools: {len(tools.tools)}, skills: {len(skills.skills)}")
            )
            findings += [Finding("problem", f"skill {each.path}", each.reason) for each in skills.unusable]
        return findings

    findings = with_client("agent", examine)
    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        print_table(["state", "what", "detail"], findings)
    raise typer.Exit(any(finding.level == "problem" for finding in findings))
