"""Signing in, and the pages Keys, Calls and Usage."""

import pytest
from playwright.async_api import expect

from corral.client import CorralError
from tests.fixtures.command import Command
from tests.real.console.tab import IN_THE_BROWSER, MARKUP

pytestmark = IN_THE_BROWSER


async def test_a_team_is_named_and_sees_no_control_that_it_may_not_use(new_tab, team):
    tab = await new_tab(key=None)
    await tab.open("fleet")
    await tab.sign_in("wrong")
    await tab.shows("This key is not known")
    await tab.looks_right("sign-in")
    await tab.sign_in(f" {team} ")

    await tab.shows(f"Team {team}", "gpu-2")
    assert await tab.button("Drain gpu-1").or_(tab.button("Keys", "link")).count() == 0
    await tab.open("keys")
    await tab.shows("This page is for admins")
    await tab.page.set_viewport_size({"width": 360, "height": 740})
    await tab.press("Menu")
    await tab.looks_right("menu")
    await tab.press("Sign out")
    await tab.shows("Use your team's API key")


async def test_without_teams_no_key_is_asked_for(new_tab, ollama, tmp_path):
    process, ready = await Command(tmp_path, ollama).serve()
    try:
        (tab := await new_tab(key=None)).url = ready["http"]
        await tab.open("")
        await tab.field("Model").select_option("small:latest")
        await tab.say("Hello.")
        await tab.shows("echo: Hello.", "No key is needed")
        await tab.press("Keys", "link")
        await tab.shows("This corral asks for no keys")
    finally:
        process.kill()
        await process.communicate()


async def test_a_revoked_key_loses_no_message_and_another_team_sees_none(new_tab, server, team):
    async with server.client("ops") as admin:
        made = await admin.create_key(team, "a laptop")
        await (tab := await new_tab(key=made.key)).open("chat")
        await tab.field("Message").fill("A long thought.")
        await admin.revoke_key(made.id)
    await tab.shows("revoked")

    await tab.sign_in("thrifty")
    await expect(tab.field("Message")).to_have_value("")
    await tab.press("Sign out")
    await tab.sign_in(team)

    await expect(tab.field("Message")).to_have_value("A long thought.")


@pytest.mark.parametrize("team", ["ops"])
async def test_an_admin_makes_a_key_and_revokes_it(tab, server):
    await tab.open("keys")
    await tab.field("Team").select_option("thrifty")
    await tab.field("What it is for").fill(MARKUP)
    await tab.field("Expires").select_option("In 30 days")
    await tab.double_click("Create key", then="Create key")
    async with server.client(await tab.page.locator(".secret").inner_text()) as holder:
        me = await holder.identity()
    await tab.field("Search").fill("Thrifty bold")
    await expect(tab.rows("Keys")).to_have_count(1)
    await tab.looks_right("keys")

    await tab.press(f"Revoke {me.key_id}")
    await tab.confirm("Revoke")

    await expect(tab.rows("Keys").filter(has_text=MARKUP)).to_contain_text("revoked")
    assert me.team == "thrifty"


async def test_calls_are_filtered_and_one_is_explained(tab, client):
    await client.run("Hi.", user="ann")
    await client.run("Hi.", user=MARKUP, model="large")
    with pytest.raises(CorralError):
        await client.run("Hi.", model="absent")
    await tab.open("calls")
    await tab.shows("ann", "refused")
    await tab.looks_right("calls")

    await tab.field("Model").fill("large")
    await tab.lacks("ann")
    await tab.field("Until").fill("2001-01-01T00:00")
    await tab.shows("No such call is on record")
    await tab.field("Until").fill("")
    await tab.rows("Calls").first.get_by_role("link").click()

    await tab.shows("gpu-1 because", MARKUP, "/v1/runs")
    await tab.looks_right("call")


@pytest.mark.parametrize("team", ["thrifty"])
async def test_usage_shows_the_budget_a_chart_and_only_the_teams_own(tab, client, server):
    async with server.client("ops") as other:
        await other.run("Hi.")
    await client.run("Hi.", user="ann", tools=[])
    (used,) = (await client.usage()).teams
    tokens = used.prompt_tokens + used.output_tokens

    await tab.open("usage")

    await tab.shows(f"{tokens} of 1,000 tokens a month", "small:latest")
    await expect(tab.page.get_by_role("figure", name="Tokens per day")).to_contain_text(f"thrifty {tokens}")
    await expect(tab.rows("Teams")).to_have_count(1)
    await tab.looks_right("usage")
    await tab.field("By").select_option("user")
    await expect(tab.rows("In detail")).to_contain_text(["ann"])
