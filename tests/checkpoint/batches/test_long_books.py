"""Keeping chapters, and renaming a term."""

import pytest

from corral.client import CorralError
from tests.fixtures.book import EDIT, in_capitals, paragraph, text_in


async def test_kept_files_cost_only_their_new_text_until_they_are_released(database_url, new_book):
    book = await new_book(database=database_url)
    client = book.stack.client
    await book.run(only=["ch1.txt"])
    kept = book.paragraphs("ch1.txt")
    with pytest.raises(CorralError, match=r"ch2\.txt:3 is pending"):
        await client.keep_files("book", ["ch*"])
    assert await client.keep_files("book") == ["ch1.txt"]

    book.stage["model"] = "large"
    plan = await book.plan()
    assert (plan.calls, plan.kept, plan.kept_files) == (3, 3, ["ch1.txt"])
    book.chapters["ch1.txt"][2] += " Ja."
    assert (await book.costs(4)).flagged == 0
    assert book.paragraphs("ch1.txt")[:2] == kept[:2]

    await book.correct("ch1.txt", 1, "Mine.")
    assert await client.keep_files("book", release=True) == ["ch1.txt"]
    await book.costs(1)
    assert book.paragraphs("ch1.txt")[0] == "Mine."


async def test_records_can_be_kept(book):
    book.settings |= {"source": "r.csv", "stages": [book.stage | {"prompt": "Mood:\n{{ review }}"}]}
    book.save().with_name("r.csv").write_text("review\na\nb\n")
    await book.costs(2)
    await book.stack.client.keep_files("book")

    book.stage["model"] = "large"
    book.save().with_name("r.csv").write_text("review\na\nb\nc\n")

    await book.costs(1)


def translates_the_hero(body):
    text = in_capitals(body).replace("林", "Lin").replace("ER ", "Lin ").replace("LIN", "Lin")
    return text.replace("\n\n", " ") if "zwei" in text_in(body) else text


@pytest.mark.parametrize("language", ["", "en"])
async def test_a_rename_rewrites_answers_and_corrections_at_no_call(book, language):
    book.settings |= {"language": language, "chunk": {}}
    book.settings["stages"].append(EDIT | {"gates": {"echo": False, "glossary": True}})
    book.terms, book.ollama.reply = {"林": "Lin", "Feng": "Lin Feng"}, translates_the_hero
    book.chapters = {
        "a.txt": [f"林 {paragraph(1)}", "林's hut, 林da."],
        "b.txt": ["林 eins.", "zwei."],
        "c.txt": ["林 drei."],
        "d.txt": ["er vier."],
    }
    assert (await book.run()).flagged == 0
    await book.correct("c.txt", 1, "Lin and Lin Feng.")
    client, definition = book.stack.client, (await book.load()).definition

    preview = await client.rename_term("book", "Lin", "Lynn", definition, dry_run=True)
    assert (preview.places, preview.chunks, preview.changes[-1].new) == (4, 3, "Lynn and Lin Feng.")
    assert [each.old[-17:] for each in preview.left] == ["Lin'S HUT, LinDA.", "Lin VIER."]
    await book.costs(0)
    assert "Lynn" not in str(book.written)

    await client.rename_term("book", "林", "Lynn", definition)
    book.terms["林"] = "Lynn"
    assert (await book.costs(0, {})).flagged == 0
    assert book.paragraphs("a.txt")[1] == "Lynn'S HUT, LinDA."
    assert [book.written[name].split()[0] for name in book.chapters] == ["Lynn", "Lynn", "Lynn", "Lin"]
    assert book.written["c.txt"] == "Lynn and Lin Feng.\n"

    book.stage["model"] = "large"
    assert (await book.plan()).calls == 3, "another model still applies"
