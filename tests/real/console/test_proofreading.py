"""Reading a batch's chunks, and correcting them."""

from playwright.async_api import expect

from corral.api.rest.batches import ChunkAddress, Definition
from tests.real.console.books import ROAD, SNOW, book, run_to_end
from tests.real.console.tab import IN_THE_BROWSER, MARKUP

pytestmark = IN_THE_BROWSER

FIRST = ChunkAddress(file="ch1.txt", number=1)


async def first_output(client):
    return (await client.show_chunk("winter", FIRST)).chunk.output


async def test_paragraphs_stand_side_by_side_and_a_key_goes_to_the_next_flag(tab, winter):
    pairs = tab.page.locator(".pair:not(.titles)")
    await expect(pairs).to_contain_text(
        [f"Der Schnee kam in der Nacht 1. {SNOW}", f"Niemand ging den Weg 1. {ROAD}"]
    )

    for key, chunk in (("n", "ch2"), ("n", "ch4"), ("n", "ch2"), ("j", "ch3"), ("p", "ch2"), ("k", "ch1")):
        await tab.page.keyboard.press(key)
        await expect(tab.button(f"{chunk}.txt:1", "heading")).to_be_visible()


async def test_a_correction_being_typed_outlasts_another_chunk_back_and_a_closed_tab(
    tab, new_tab, client, winter
):
    await tab.press("Edit paragraph 2")
    await expect(tab.field("Correction")).to_be_focused()
    await tab.field("Correction").fill("")
    await tab.page.keyboard.type("no one, pekj")  # these letters are also keys that move
    await tab.looks_right("proofreading")

    await tab.button("ch3.txt:1, ok").click()
    await tab.shows("Der Wind")
    await tab.press("ch1.txt:1, ok, with an unsaved correction")
    await expect(tab.field("Correction")).to_have_value("no one, pekj")
    await tab.press("Runs", "link")
    await tab.page.go_back()
    await expect(tab.field("Correction")).to_have_value("no one, pekj")
    address = tab.page.url
    await tab.page.close()
    await (tab := await new_tab()).page.goto(address)
    await expect(tab.field("Correction")).to_have_value("no one, pekj")

    await tab.field("Correction").press("Control+Enter")
    await expect(tab.button("ch1.txt:1, corrected")).to_be_visible()
    await expect(tab.button("Edit paragraph 2")).to_be_focused()
    assert await first_output(client) == f"{SNOW}\n\nno one, pekj"


async def test_taking_a_correction_back_can_be_undone(tab, client, winter):
    await client.correct("winter", FIRST, f"It snowed. {MARKUP}", paragraph=1)
    await tab.page.reload()
    await tab.press("Take the correction back")
    await tab.shows("was taken back", SNOW)
    await tab.looks_right("taken-back")

    await tab.press("Undo")

    await expect(tab.button("ch1.txt:1, corrected")).to_be_visible()
    assert await first_output(client) == f"It snowed. {MARKUP}\n\n{ROAD}"


async def test_saving_does_not_overwrite_a_newer_correction_unasked(tab, client, winter):
    await tab.press("Edit paragraph 1")
    await tab.field("Correction").fill("Mine.")
    await tab.set_hidden(True)  # so that the page has not read of the other
    await client.correct("winter", FIRST, "Theirs.", paragraph=1)

    await tab.press("Save")
    await tab.shows("has changed since you read it")
    await tab.set_hidden(False)
    await tab.shows("The text has changed since you began", "Theirs.")
    await expect(tab.button("Save")).to_be_disabled()
    await expect(tab.field("Correction")).to_have_value("Mine.")
    await tab.looks_right("conflict")
    assert await first_output(client) == f"Theirs.\n\n{ROAD}"

    await tab.press("Save mine instead")
    await expect(tab.field("Correction")).to_have_count(0)
    assert await first_output(client) == f"Mine.\n\n{ROAD}"


async def test_a_flagged_chunk_is_corrected_from_its_rejected_text(tab, client, winter):
    await tab.press("Next flag")
    await tab.shows("Rejected output")
    await tab.looks_right("flagged")
    await tab.press("Edit paragraph 1")
    await expect(tab.field("Correction")).to_have_value("No.")
    await tab.field("Correction").fill("The wolf came.\n\nNobody went.")
    await tab.field("Correction").press("Escape")
    await tab.confirm("Cancel")
    await tab.press("Save")

    await tab.shows("3 of 4 chunks done", "Nobody went.")


async def test_a_correction_whose_source_has_changed_can_be_let_stand(tab, client, winter):
    await client.correct("winter", FIRST, "It snowed in the night.", paragraph=1)
    await run_to_end(client, book("Neuschnee", "Wolf", "Wind", "Wolf"))
    await tab.shows("Der Neuschnee", "It snowed in the night.", "its source was")
    await tab.looks_right("doubted")

    await tab.press("The correction is right")

    await tab.lacks("its source was")
    shown = (await client.show_chunk("winter", FIRST)).chunk.paragraphs[0]
    assert (shown.state, shown.output) == ("corrected", "It snowed in the night.")


async def test_a_draft_stays_in_sight_when_a_new_answer_has_no_such_paragraph(tab, ollama, winter):
    await tab.press("Edit paragraph 2")
    await tab.field("Correction").fill("No one came.")
    ollama.reply = lambda body: "The snow fell all night long, and nobody came down the road."

    await tab.press("Re-roll")

    await tab.shows("and nobody came", "correction of paragraph 2 has no place", "No one came.")
    await tab.press("Discard")
    await tab.confirm("Discard")
    await expect(tab.button("ch1.txt:1, ok")).to_be_visible()


async def test_a_redraw_leaves_an_open_fold_and_the_editor(tab, client, winter):
    await tab.page.get_by_text("translate, try 1").press("Enter")
    await tab.press("Edit paragraph 1")
    await tab.field("Correction").fill("It sno")

    await client.correct("winter", FIRST, "Nobody came.", paragraph=2)
    await tab.shows("Nobody came.")
    assert await tab.page.locator("details[open]").count() == 1
    await tab.page.keyboard.type("wed.")
    await tab.press("Save")

    await expect(tab.field("Correction")).to_have_count(0)
    assert await first_output(client) == "It snowed.\n\nNobody came."


async def test_a_correction_to_a_records_first_stage_can_be_seen_again(tab, client, ollama):
    stages = [
        {"name": "topic", "model": "small", "prompt": "The topic of: {{ review }}"},
        {"name": "reply", "model": "small", "prompt": "Reply about {{ previous }}"},
    ]
    ollama.reply = lambda body: "delivery" if "topic" in str(body["messages"]) else "We are sorry."
    files = [{"name": "reviews.jsonl", "text": '{"review": "It came late and broken."}\n'}]
    await run_to_end(client, Definition(settings={"stages": stages}, files=files, records=True))
    await tab.open("batches/winter?file=reviews.jsonl&chunk=1")
    await tab.press("Edit topic")
    await tab.field("Correction").fill("damage")
    await tab.press("Save")
    await tab.press("Run this chunk")
    await tab.shows("1 call in the last run", "reviews.jsonl:1\nok")

    await tab.page.reload()

    topic = tab.page.get_by_role("group", name="Output of topic")
    await expect(topic).to_contain_text("damage")
    await expect(topic.get_by_role("button", name="Take the correction back")).to_be_visible()
    await tab.looks_right("record")
