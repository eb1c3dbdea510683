"""Chunks, terms and gates."""

import random
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corral.api.batches.settings import Stage
from corral.api.v1.checkpoint_pb2 import SourceFile, Term
from corral.checkpoint.batches.chunks import text_chunks
from corral.checkpoint.batches.gates import GateInput, judge
from corral.checkpoint.batches.glossary import Glossary
from corral.checkpoint.batches.schemas import Schema
from corral.checkpoint.batches.texts import FileText
from corral.client import CorralError
from tests.fixtures.book import paragraph

PIECES = st.sampled_from(
    ["word", " ", "\n", "\n\n", ". ", "。", "雪が降る", "é", "\u3000", "\t", "x" * 50, "”"]
)


def texts(text, max_chars=2000):
    return [chunk.fields["text"] for chunk in text_chunks(FileText(SourceFile(name="f"), text), max_chars)]


@given(
    st.lists(PIECES | st.text(max_size=3), max_size=60).map("".join).filter(str.strip), st.integers(20, 90)
)
def test_chunks_fit_and_join_back_exactly(text, max_chars):
    chunks = text_chunks(FileText(SourceFile(name="f"), text), max_chars)

    assert "".join(each.before + each.fields["text"] + each.after for each in chunks) == text
    assert all(0 < len(each) <= max_chars and each == each.strip() for each in texts(text, max_chars))


def test_cuts_fall_on_paragraphs_then_sentences_even_without_spaces():
    assert texts("One is here. Two.\n\nThree is there.", 20) == ["One is here. Two.", "Three is there."]
    assert all(each.endswith("。") for each in texts("".join(f"雪が{n}日も降った。" for n in range(99)), 50))


@pytest.mark.parametrize(("words", "gap"), [((2, 12), "\n\n"), ((20, 150), "\n\n"), ((5, 40), "\n")])
def test_an_inserted_paragraph_costs_at_most_three_calls_on_average(words, gap):
    rng = random.Random(0)
    paragraphs = [paragraph(n, rng.randint(*words)) for n in range(300)]
    known = set(texts(gap.join(paragraphs)))

    edited = (
        gap.join([*paragraphs[:at], paragraph(-at - 0.5, 30), *paragraphs[at:]]) for at in range(0, 300, 6)
    )

    assert mean(len(set(texts(each)) - known) for each in edited) <= 3
    assert mean(map(len, known)) > 1000


TERMS = [
    Term(source="Wolf", target="wolf", aliases=["Isegrim"]),
    Term(source="Grauer Wolf", target="Grey"),
    Term(source="hund*", target="dog"),
    Term(source="Rose", target="Rosa"),
    Term(source="狼", target="ōkami"),
    Term(source="늑대", target="neukdae"),
    Term(source="林", target="Lin", exceptions=["森林"], note="the hero", details="gender: male"),
    Term(source="アル", target="Al"),
    Term(source="Пётр", target="Pyotr"),
    Term(source="HP", target="health"),
]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Der Wolf.", ["Wolf = wolf"]),
        ("DER WOLF", ["Wolf = wolf"]),
        ("Wolfgang und der Werwolf", []),
        ("Ein Grauer\nWolf", ["Grauer Wolf = Grey"]),
        ("Isegrim, Hunde und Rose", ["Rose = Rosa", "Isegrim = wolf", "hund = dog"]),
        ("the sun rose", []),
        ("白い狼がいた", ["狼 = ōkami"]),
        ("他走进森林。", []),
        ("林走进森林。", ["林 = Lin (the hero; gender: male)"]),
        ("アルバイトとリアルな話", []),
        ("アルはＨＰを見た", ["HP = health", "アル = Al"]),
        ("Петр пришел", ["Пётр = Pyotr"]),
        ("늑대가 왔다", ["늑대 = neukdae"]),
    ],
)
def test_terms_are_found_whatever_the_glossarys_order(text, found):
    for terms in (TERMS, TERMS[::-1]):
        assert [entry.line.removeprefix("- ") for entry in Glossary(terms).find(text)] == found


SOURCE = "Der Wolf lief die ganze Nacht durch den Schnee."


@pytest.mark.parametrize(
    ("text", "done_reason", "gate"),
    [
        ("The wolves, no, the wolf ran through the snow.", "stop", ""),
        ('"I cannot help you with that," said the wolf.', "stop", ""),
        ("", "stop", "empty"),
        ("The wolf ran all night through", "length", "cut_off"),
        ("I’m sorry, but I can’t translate that.", "stop", "refusal"),
        (SOURCE, "stop", "echo"),
        ("The wolf ran" + " and ran" * 40, "length", "repetition"),
        ("A wolf.", "stop", "coverage"),
        ("The werewolf ran all night through the snow.", "stop", "glossary"),
    ],
)
def test_each_gate_names_its_fault(text, done_reason, gate):
    stage = Stage(name="s", model="m", prompt="", gates={"coverage": True, "glossary": True})

    verdict = judge(GateInput(text, done_reason, "", SOURCE, Glossary(TERMS).find(SOURCE), stage, None))

    assert verdict.partition(":")[0] == gate


CHINESE = "林走进院子，看见母亲正在井边洗衣服，便停下了脚步。"
ENGLISH = (
    "Lin walked into the courtyard, saw his mother washing clothes by the well, and stopped in his tracks."
)


@pytest.mark.parametrize(
    ("source", "text", "language", "gate"),
    [
        (CHINESE, ENGLISH, "", ""),
        (ENGLISH, CHINESE, "zh", ""),
        (CHINESE, "Lin walked into the courtyard,", "", "coverage"),
        (CHINESE, "Lin walked into the courtyard, 看见母亲正在井边洗衣服, and stopped.", "", "untranslated"),
        (CHINESE, "Lin走进了院子，看见母亲在井边洗衣，便停下脚步。", "en", "untranslated"),
        (CHINESE, "Lin走进了院子，看见母亲在井边洗衣，便停下脚步。", "", ""),
        (
            ENGLISH,
            "林走进院子, saw his mother washing clothes by the well, 便停下了脚步。",
            "",
            "untranslated",
        ),
        ("林画了一条线。", "Forest drew a line.", "", "glossary"),
        ("林画了一条线。", "Linda drew a Line.", "", "glossary"),
        ("林画了一条线。", "It was Lin's line.", "", ""),
    ],
)
def test_gates_suit_other_scripts(source, text, language, gate):
    stage = Stage(name="s", model="m", prompt="", gates={"coverage": True, "glossary": True})
    terms = Glossary(TERMS).find(source)

    verdict = judge(
        GateInput(text, "stop", "", source, terms, stage, None, language=language, is_whole_text=True)
    )

    assert verdict.partition(":")[0] == gate


def test_a_schema_is_checked_and_fetches_nothing():
    schema = Schema({"type": "object", "required": ["a"]}, "s")

    assert [bool(schema.problem(text)) for text in ('{"a": 1}', "{}", "{")] == [False, True, True]
    with pytest.raises(CorralError, match="put it under"):
        Schema({"$ref": "other.json"}, "s")
