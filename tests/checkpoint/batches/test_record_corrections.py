"""A record's correction stays with it when its fields are edited, and is flagged."""

import csv
import re

import pytest

from tests.fixtures.book import in_capitals, paragraph

A, B, C, D = (paragraph(n, 6) for n in range(4))
RATE = {"name": "rate", "model": "small", "prompt": "Rate:\n{{ review }}"}
FLAG = "correction: its source was “.+” and is now “.+”; it reads “Mine.”"


def save(book, **tables):
    book.settings |= {"source": "tables"}
    (folder := book.save().with_name("tables")).mkdir(exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    for name, reviews in tables.items():
        (folder / f"{name}.csv").write_text(
            "".join(["title,review\n", *(f"Note,{each}\n" for each in reviews)])
        )


def rows(book, name="a"):
    return list(csv.DictReader(book.written[f"{name}.csv"].splitlines()))


async def stored(book):
    return [(each.source, each.text, each.unused) async for each in book.stack.client.corrections("book")]


async def correct_second(book, reviews):
    book.ollama.reply, book.settings["stages"] = in_capitals, [dict(RATE)]
    save(book, a=reviews)
    await book.run()
    await book.correct("a.csv", 2, "Mine.")


async def test_it_is_flagged_with_both_texts_until_it_is_confirmed(database_url, new_book):
    await correct_second(book := await new_book(database=database_url), [A, B, C])
    save(book, a=[D, A, f"{B} Ja.", C])

    plan = await book.plan()
    assert ([flag.number for flag in plan.flags], plan.warnings) == ([2], []), "as the last run numbered it"
    assert re.fullmatch(FLAG, plan.flags[0].reason)
    assert (await book.costs(1)).flagged == 1
    assert (rows(book)[2]["rate"], rows(book)[2]["corral_status"].startswith("flagged")) == ("Mine.", True)
    assert await stored(book) == [(B, "Mine.", False)]

    await book.correct("a.csv", 3, None, confirm=True)
    assert (await book.costs(0)).flagged == 0
    assert await stored(book) == [(f"{B} Ja.", "Mine.", False)]


@pytest.mark.parametrize(
    ("old", "new", "flagged"),
    [
        ([A, B, C], {"a": [A, D, C]}, [D]),
        ([A, B, C], {"a": [f"{B}!", C, D, A]}, [f"{B}!"]),
        ([A, B, C], {"a": [f"{A}!", f"{B}!", f"{C}!"]}, [f"{B}!"]),
        ([A, B, C], {"b": [A, f"{B}!", C]}, [f"{B}!"]),
        ([A, B, C, B], {"a": [A, B, C, f"{B}!"]}, [f"{B}!"]),
        ([A, B, C], {"a": [A, C, D]}, []),
        ([A, B, C], {"b": [D, f"{B}!"]}, []),
    ],
    ids=["rewritten", "sorted", "all edited", "renamed", "one of two twins", "deleted", "another table"],
)
async def test_it_follows_its_record_and_returns_when_the_edit_is_undone(book, old, new, flagged):
    await correct_second(book, old)
    save(book, **new)

    assert (await book.run()).flagged == len(flagged)
    mine = [row["review"] for row in rows(book, *new) if row["rate"] == "Mine." and row["review"] != B]
    assert mine == flagged
    assert {unused for *_, unused in await stored(book)} == {not flagged}

    save(book, a=old)
    assert ((await book.costs(0)).flagged, rows(book)[1]["rate"]) == (0, "Mine.")
    assert await stored(book) == [(B, "Mine.", False)]


async def test_it_returns_with_its_first_source_after_an_edit_and_a_deletion(book):
    await correct_second(book, [A, B, C])

    for reviews in ([A, f"{B}!", C], [A, C], [B, A, C]):
        save(book, a=reviews)
        ended = await book.run()

    assert (ended.flagged, ended.warnings, rows(book)[0]["rate"]) == (0, [], "Mine.")


async def test_it_is_flagged_when_the_prompt_reads_a_further_field(book):
    await correct_second(book, [A, B, C])
    book.stage["prompt"] += " {{ title }}"

    assert ((await book.costs(2)).flagged, rows(book)[1]["rate"]) == (1, "Mine.")

    book.stage["prompt"] = RATE["prompt"]
    await book.correct("a.csv", 2, None, definition=(await book.load()).definition)
    assert ((await book.costs(0)).flagged, await stored(book)) == (0, [])


async def test_an_edited_cell_of_an_early_stage_ignores_fields_that_only_later_ones_read(book):
    later = {"name": "sum", "model": "small", "prompt": "Sum:\n{{ title }} {{ previous }}"}
    book.ollama.reply, book.settings["stages"] = in_capitals, [RATE, later]
    save(book, a=[A])
    await book.run()
    (path := book.folder / "out/a.csv").write_text(book.written["a.csv"].replace(A.upper(), "Mine.", 1))
    (source := book.folder / "tables/a.csv").write_text(source.read_text().replace("Note", "Memo"))

    assert (await book.run()).flagged == 0
    assert "Mine.,MEMO MINE.,ok" in path.read_text()
