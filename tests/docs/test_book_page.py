"""Follows the walk-through for a book as it is written, with the real command in front of a fake host."""

import json

import pytest

from tests.docs.pages import Reader

WORDS = {"Schlitten": "sled", "Mühle": "watermill"}


def translator(body):
    if body.get("format"):
        return json.dumps({"terms": [{"source": "Dorf", "target": "village"}]})
    text = body["messages"][-1]["content"].split("\n\n", 1)[1]
    return " ".join(WORDS.get(word, word.upper()) for word in text.split(" ")).replace("GRETA", "Greta")


@pytest.mark.real
@pytest.mark.timeout(300)
async def test_translate_a_book(corral, ollama):
    ollama.add_model("qwen3:1.7b")
    ollama.reply = translator
    corral.configure()
    _, ready = await corral.serve()  # the page needs none, but each command would start its own services
    corral.env["CORRAL_URL"] = ready["http"]
    reader, first = Reader("docs/translating.md", corral), corral.folder / "out/1.txt"

    for step, phrases in {
        1: [],
        2: ["2 chunks: first run", "More is to be done.", "2 ok, 0 flagged", "DEN sled UND"],
        3: ["Greta = Greta (a girl of ten)", "asks again for 1 chunk", "Made 1 call"],
        4: ["Took in 1 edit", "Made 0 calls", "Snow fell", "Greta fetched the sled"],
        5: ["proposed 1 term", "1 chunk: new term Mühle", "Greta fetched the sleigh"],
        6: ["Kept 2 files", "A run would make no call", "Exported"],
    }.items():
        if step == 4:
            first.write_text(first.read_text().replace("ES SCHNEITE", "Snow fell"))
        printed = await reader.follow(step)
        assert [phrase for phrase in phrases if phrase not in printed] == [], printed
