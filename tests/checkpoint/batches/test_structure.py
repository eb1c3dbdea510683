"""No answer's text reaches another paragraph, and nothing that a model writes around it reaches the book."""

import re

import pytest

from corral.api.batches import tags
from corral.api.batches.paragraphs import joined
from corral.api.v1.checkpoint_pb2 import SOURCE_FORMAT_TAGGED, SourceFile
from corral.checkpoint.batches import marks
from corral.checkpoint.batches.chunks import text_chunks
from corral.checkpoint.batches.layout import Layout
from corral.checkpoint.batches.marks import StructureError
from corral.checkpoint.batches.preambles import unwrapped
from corral.checkpoint.batches.texts import FileText
from tests.fixtures.book import EDIT, in_capitals, paragraph, text_in


def layout_of(text, name="a.xhtml"):
    file = SourceFile(name=name, format=SOURCE_FORMAT_TAGGED if name.endswith("html") else None)
    (chunk,) = text_chunks(FileText(file, text), 2000)
    return Layout(chunk)


@pytest.mark.parametrize(
    "answer",
    [
        "[1] One\n\n[2] A\n\n[3] B",
        "Here is the translation:\n\n[1] One\n[2] A\n[3] B",
        "Anything at all.\n\n**[1]** One\n\n**[2]** A\n\n**[3]** B",
        "1. One\n\n2. A\n\n3. B",
        "Paragraph 1:\nOne\n\nParagraph 2:\nA\n\nParagraph 3:\nB",
        "Sure! Here it is:\n```text\n[1] One\n\n[2] A\n\n[3] B\n```\nAnything else?",
        "[1] One\n\n[2] A\n\n[3] B\n\nLet me know if you need more.",
    ],
)
def test_paragraphs_are_found_by_their_numbers(answer):
    source = "Eins\n\nA\n\nB"

    assert layout_of(source).read_marked(unwrapped(answer, source)) == ["One", "A", "B"]


LONG = "Es schneite die ganze Nacht, und am Morgen war der Weg zur Mühle nicht mehr zu sehen."


@pytest.mark.parametrize(
    ("source", "answer", "why"),
    [
        ("A\n\nB\n\nC", "[1] A B\n\n[3] C", "have the numbers 1, 3"),
        ("A\n\nB", "[2] B\n\n[1] A", "have the numbers 2, 1"),
        ("A\n\nB", "[1] A B\n\n[2]", "paragraph 2 is empty"),
        ("A\n\nB", "[1] A\n\n[2] B\n\nPS", "more text follows"),
        ("1. A\n\n2. B", "1. A\n\n2. B", "have no numbers"),
        (f"Eins\n\n{LONG}", f"[1] {LONG}\n\n[2] Eins", "as long as expected"),
        ("A", "Voilà.\n\nA", "several paragraphs"),
        ("A <a1>b</a1> c", "A b c", "lacks <a1> </a1>"),
        ("A <a1>b</a1> c", "A <a1></a1>b c", "no text inside <a1>"),
        ("A <a1>b</a1> <em2>c</em2>", "A <a1>b <em2></a1>c</em2>", "wrong order"),
        ("A<x1/>b<x2/>c", "A<x2/>b<x1/>c", "wrong order"),
        ("A\nb", "A b", "does not have 2 lines"),
    ],
)
def test_an_answer_that_does_not_fit_is_refused(source, answer, why):
    with pytest.raises(StructureError, match=why):
        layout_of(source).read_marked(answer)


def test_elements_may_change_places_and_code_cannot_change():
    layout = layout_of("<a1>Ruf</a1> <code2>f(x)</code2> auf<img3/>.")

    assert layout.read_marked("<CODE2>F(X)</CODE2>: <a1>call</a1> it<img3 />.") == [
        "<code2>f(x)</code2>: <a1>call</a1> it<img3/>."
    ]


@pytest.mark.parametrize(
    ("answer", "source", "text"),
    [
        ("Here is the translation:\n\nIt snowed.", "Es schneite.", "It snowed."),
        ("Here's the English translation: It snowed.", "Es schneite.", "It snowed."),
        ("**Translation:**\nIt snowed.", "Es schneite.", "It snowed."),
        ("以下是译文：\n下雪了。", "It snowed.", "下雪了。"),
        ("```\nIt snowed.\n```", "Es schneite.", "It snowed."),
        ("It snowed.\n\n(Note: this translation is literal.)", "Es schneite.", "It snowed."),
        ("Here is the list:\nbread", "Hier ist die Liste:\nBrot", None),
        ("The translation read: snow.", "Die Übersetzung lautete: Schnee.", None),
        ("Here is the list:\n\nbread", "Hier ist die Liste: Brot", None),
        ("The translation of the Bible was hard: it took years.", "译经很难，花了多年。", None),
        ("Go.\nLet me know when.", "Geh.\nSag mir, wann.", None),
    ],
)
def test_only_what_the_source_cannot_account_for_is_taken_off(answer, source, text):
    assert unwrapped(answer, source) == (text or answer)


MARKDOWN = """---
title: winter
---

# der weg

ruf `f(x)` auf, siehe [die karte](https://a.example/b_(c) "k") und https://a.example/d.[^1]
```py
x = 1

y = 2
```

[![ein bild](p.png)][ref]

[ref]: https://a.example/e"""


def test_markdowns_front_matter_code_and_addresses_are_no_prose():
    layout = layout_of(MARKDOWN, "a.md")

    assert layout.shown == [
        "der weg",
        "ruf <code1>f(x)</code1> auf, siehe <a2>die karte</a2> und <a3/>.<a4/>",
        "<a1><a2>ein bild</a2></a1>",
    ]
    prose = "der weg|ruf|auf, siehe|die karte|und|ein bild"
    expected = re.sub(prose, lambda match: match[0].upper(), MARKDOWN)
    assert layout.joined(layout.read_marked(marks.marked(layout.shown).upper())) == expected


def test_a_link_whose_text_is_its_label_still_leads_there():
    layout = layout_of("zur [karte]<!-- alt -->, [Karte][] und [sic].\n\n[karte]: k.html", "a.md")
    assert layout.shown == ["zur <a1>karte</a1><x2/>, <a3>Karte</a3> und [sic]."]

    translated, _ = layout.read_marked("to the <a1>map</a1><x2/>, <a3>Map</a3> and [sic].")

    assert translated == "to the [map][karte]<!-- alt -->, [Map][Karte] and [sic]."
    assert layout.as_shown([translated, ""]) == ["to the <a1>map</a1><x2/>, <a3>Map</a3> and [sic]."]


@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        ([("他走了。", "He left.", ""), ("她留下。", "She stayed.", "")], "He left. She stayed."),
        ([("He left.", "他走了。", " "), ("She stayed.", "她留下。", "")], "他走了。她留下。"),
        (
            [("他走了。", "彼は去った。", ""), ("她留下。", "彼女は残った。", "")],
            "彼は去った。彼女は残った。",
        ),
        ([("Donaudampf", "steam", ""), ("schiff", "ship", "")], "steamship"),
    ],
)
def test_the_pieces_of_a_paragraph_are_joined_as_their_script_does(pieces, text):
    assert joined(pieces) == text


def test_a_books_own_text_is_never_taken_for_a_tag():
    assert tags.parse(tags.escape("Write <a1> here.")) == ["Write <a1> here."]


def joins_all(body):
    return in_capitals(body).replace("\n\n", " ")


async def test_a_bad_answer_is_retried_then_split_then_flagged(book):
    book.settings |= {"language": "en", "chunk": {}}
    book.chapters = {"a.txt": [paragraph(n) for n in range(3)]}
    good = [paragraph(n).upper() for n in range(3)]
    book.ollama.reply = lambda body: joins_all(body) + "\n\nPS" * (paragraph(1) in text_in(body))

    ended = await book.costs(2 + 1 + 2 + 1)

    first, second, third = book.written["a.txt"].strip().split("\n\n")
    assert (ended.flagged, first, third) == (1, good[0], good[2])
    assert second.startswith("[corral: flagged in translate, structure: ")
    assert [each.part for each in (await book.show("a.txt", 1)).stages] == ["", "1", "2", "3"]

    book.ollama.reply = joins_all
    await book.reroll("a.txt", 1)
    await book.costs(1, {"re-rolled": 1})
    assert book.written["a.txt"].strip().split("\n\n") == good
    assert (await book.stack.client.prune_store()).deleted == 2, "the part's rejected answers"
    await book.costs(0, {})


async def test_the_parts_of_a_chunk_go_through_every_stage_and_model(book):
    book.settings |= {"language": "en", "chunk": {}}
    book.settings["stages"].append(EDIT | {"model": "large", "attempts": 1, "gates": {"echo": False}})
    book.chapters = {"a.txt": [paragraph(1), paragraph(2)]}
    book.ollama.reply = lambda body: (joins_all if body["model"].startswith("large") else in_capitals)(body)

    assert (await book.costs(2 + 4)).ok == 1
    assert book.written["a.txt"] == f"{paragraph(1)}\n\n{paragraph(2)}\n".upper()


async def test_plain_text_may_be_summed_up_until_a_language_is_named(book):
    book.settings["chunk"] = {}
    book.ollama.reply = lambda body: (
        "Here is a summary:\n\nShort." if "Wolf" in text_in(body) else in_capitals(body)
    )
    await book.costs(2)
    assert (book.written["ch1.txt"], "[1]" in text_in(book.ollama.requests[0].body)) == ("Short.\n", False)

    book.settings["language"], book.ollama.reply = "en", in_capitals
    (cause,) = (await book.plan()).causes

    assert (cause.why.startswith("retry after structure"), cause.addresses) == (True, ["ch1.txt:1"])
    await book.costs(1)


async def test_before_and_file_give_context_and_an_edit_costs_only_its_neighbour(book):
    book.settings["chunk"]["before_chars"] = 72
    book.stage["prompt"] = "{{ file }} after {{ before }}\n{{ text }}"
    await book.costs(6)
    sent = {text_in(each.body): each.body["messages"][-1]["content"] for each in book.ollama.requests}
    assert sent[paragraph(1)] == f"ch1.txt after \n{paragraph(1)}"
    assert sent[paragraph(6)].endswith(f"{paragraph(5)[-60:]}\n{paragraph(6)}")

    book.chapters["ch2.txt"][0] += " Ja."

    await book.costs(2, {"new text": 1, "the text before it or its file's name changed": 1})
