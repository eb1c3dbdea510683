"""A batch's map, and what starts a run."""

from playwright.async_api import expect

from corral.api.rest.batches import Definition
from tests.fixtures.fleet import Gate
from tests.fixtures.stack import until
from tests.real.console.books import ROAD, SNOW, STAGE, book, run_to_end
from tests.real.console.tab import IN_THE_BROWSER

pytestmark = IN_THE_BROWSER

WOLF = "The wolf came in the night.\n\nNobody saw it on the road."


async def test_thirty_chapters_fit_the_map_with_their_progress(tab, client, ollama):
    await tab.open("batches")
    await tab.shows("No batches yet")
    ollama.reply = lambda body: SNOW
    texts = ["\n\n".join(f"Der Schnee fiel in der Nacht {c}.{n}." for n in range(10)) for c in range(30)]
    files = [{"name": f"chapter-{c + 1:02}.txt", "text": text} for c, text in enumerate(texts)]
    await run_to_end(
        client,
        Definition(settings={"chunk": {"max_chars": 50}, "stages": [STAGE]}, files=files),
        max_calls=25,
    )
    await tab.shows("stopped")
    await tab.looks_right("batches")

    await tab.press("winter", "link")

    await tab.shows("25 of 300 chunks done")
    await expect(tab.button("chapter-30.txt:10, pending")).to_be_in_viewport(ratio=1)
    await tab.looks_right("batch-map")


async def test_the_map_is_filtered_and_walked_by_keys(tab, winter):
    await tab.button("ch1.txt:1, ok").press("ArrowRight")
    await tab.page.keyboard.press("Enter")
    await tab.shows("Rejected output", "coverage")

    async with tab.slow_answer("chunks.state=ok") as answered:
        await tab.field("Show").select_option("ok")
        await answered.wait()
        await tab.field("Show").select_option("flagged")
        await expect(tab.button("ch1.txt:1, ok")).to_have_count(0)
        await expect(tab.button("ch4.txt:1, flagged")).to_be_visible()

    assert await tab.page.locator("button.chunk").count() == 2


async def test_run_again_shows_its_plan_before_a_moved_digest_is_paid_for(tab, client, ollama, winter):
    await tab.press("Run again…")
    await tab.shows("There is nothing to run")
    await tab.confirm("Close")
    digest = ollama.redigest("small")

    async def is_seen():
        return digest in [each.digest for each in (await client.models()).data]

    await until(is_seen)
    await tab.press("Re-roll")
    await tab.shows("The model has changed since this batch ran")
    await tab.confirm("Cancel")
    await tab.press("Run again…")
    await expect(tab.page.get_by_role("dialog")).to_contain_text("4 of 4")
    await tab.looks_right("batch-plan")
    assert (tab.posts("/run"), tab.posts("/reroll"), ollama.requests) == ([], [], [])

    await tab.confirm("Make 4 calls")
    await tab.shows("4 calls in the last run")


async def test_a_double_click_on_cancel_starts_nothing(tab, client, ollama):
    ollama.hook = Gate()
    await client.run_batch("winter", book("Schnee", "Wind"))
    await tab.open("batches/winter")

    await tab.double_click("Cancel run", then="Run again…")

    await tab.shows("cancelled")
    assert tab.posts("/plan") + tab.posts("/run") == []


async def test_a_second_reroll_during_the_first_is_run_too_from_any_page(tab, client, ollama, winter):
    ollama.hook, ollama.reply = (gate := Gate()), lambda body: WOLF
    for chunk in ("ch2.txt:1", "ch4.txt:1"):
        await tab.press(f"{chunk}, flagged")
        await tab.shows(f"{chunk}\nflagged")
        await tab.press("Re-roll")
        await tab.shows(f"{chunk}\npending", "running")
    await tab.shows("1 chunk will be asked again")
    await tab.press("Batches", "link", within=tab.page.get_by_role("main"))

    gate.open()

    await expect(tab.page.get_by_role("img", name="4 of 4 chunks done")).to_be_visible()
    assert len(ollama.requests) == 2


async def test_an_open_chunk_follows_its_square_while_the_batch_runs(tab, client, ollama):
    gate = Gate()
    ollama.hook = lambda request: (gate if "Schnee" in str(request.body) else Gate())(request)
    ollama.reply = lambda body: f"{SNOW}\n\n{ROAD}"
    await client.run_batch("winter", book("Schnee", "Wind"))
    await tab.open("batches/winter?file=ch1.txt&chunk=1")
    await tab.shows("ch1.txt:1\npending")

    gate.open()

    await tab.shows("ch1.txt:1\nok", ROAD, "running", "1 of 2 chunks done")
