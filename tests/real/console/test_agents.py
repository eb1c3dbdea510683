import pytest
from playwright.async_api import expect

from tests.real.console.tab import IN_THE_BROWSER

pytestmark = IN_THE_BROWSER


async def test_an_agent_is_made_tried_edited_and_restored(tab, client, ollama):
    seed = 1234567890123456789
    await tab.open("agents")
    await tab.press("New agent", "link")
    await tab.field("Name").fill("sums")
    await tab.field("Instructions").fill("Use the calculator.")
    await tab.field("Tools").select_option("some")
    await tab.field("calculate").check()
    await tab.field("Add a pattern").fill("ech*")
    await tab.page.keyboard.press("Enter")
    await tab.page.get_by_text("Sampling, limits").click()
    await tab.field("Sampling options").fill("{seed: 1}")
    await tab.press("Create agent")
    await tab.shows("Sampling options: this is not JSON")
    await tab.field("Sampling options").fill(f'{{"seed": {seed}}}')
    await tab.looks_right("agent-new")
    await tab.press("Create agent")

    await tab.say("What is 2 and 3?")
    await tab.shows("echo: What is 2 and 3?")
    assert "Use the calculator." in str([each.body for each in ollama.requests])
    await tab.field("Instructions").fill("Guess.")
    await tab.page.reload()
    await tab.shows("Save your changes to try them")
    await tab.press("Save")
    await tab.shows("Version 2", "Changed instructions")
    edited = await client.get_agent("sums")
    assert (edited.instructions, edited.tools, edited.options.seed) == ("Guess.", ["calculate", "ech*"], seed)

    await tab.page.get_by_text("Version 1", exact=True).click()
    await tab.press("Restore version 1")
    await expect(tab.field("Instructions")).to_have_value("Use the calculator.")
    await tab.looks_right("agent")
    await tab.press("Delete")
    await tab.confirm("Delete")
    await tab.shows("No agents yet")


async def test_an_agent_is_not_overwritten_unasked(tab, client):
    await client.put_agent("sums", instructions="First.")
    await tab.open("agents?new=1")
    await tab.field("Name").fill("sums")
    await tab.press("Create agent")
    await tab.shows("There is already an agent called sums")
    await tab.open("agents/sums")
    await expect(tab.field("Instructions")).to_have_value("First.")
    await tab.field("Instructions").fill("Mine.")
    await client.put_agent("sums", instructions="Theirs.")

    await tab.press("Save")

    await tab.shows("Version 2 was saved while you edited version 1")
    assert (await client.get_agent("sums")).instructions == "Theirs."
    await tab.confirm("Save mine")
    await tab.shows("Version 3")


@pytest.mark.parametrize("team", ["ops"])
async def test_an_agent_of_the_config_can_be_tried_but_not_changed(tab):
    await tab.open("agents")
    await tab.shows("Tells the time.")
    await tab.looks_right("agents")

    await tab.press("clock", "link")

    await tab.shows("can be changed only there", "current_time", "Try it")
    assert await tab.button("Save").or_(tab.button("Delete")).count() == 0
