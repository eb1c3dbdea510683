import pytest

from corral.api.chat import Chat, Message
from corral.common.trust import Caller, acting_as
from corral.inference.thinking import ThinkingStream, split_thinking, without_past_thinking

UNOPENED = "Hm, so.\n</think>\n\nYes."


def streamed(content, size=3, model="small", **settings):
    stream = ThinkingStream(Chat((Message.of("user", "Is it?"),), **settings), model)
    pieces = [stream.feed(content[at : at + size]) for at in range(0, len(content), size)] + [stream.flush()]
    return tuple(map("".join, zip(*pieces, strict=True)))


@pytest.mark.parametrize(
    ("content", "parts"),
    [
        ("\n<think>\nHm.\n</think>\n\nYes.", ("Hm.", "Yes.")),
        ("Hm.\n</think>\n\nYes.", ("Hm.", "Yes.")),
        ("Hm.</think>Yes.", ("Hm.", "Yes.")),
        ("<think>Hm, and", ("Hm, and", "")),
        ("[THINK]Hm.[/THINK]Yes.", ("Hm.", "Yes.")),
    ],
)
def test_thinking_is_split_off(content, parts):
    assert split_thinking(content) == parts


@pytest.mark.parametrize(
    "content",
    [
        "End it with `</think>`.",
        "The </think> tag ends it.",
        "Models write <think>a</think> first.",
        "```\n</think>\n```",
        '{"text": "a</think>B"}',
    ],
)
def test_a_tag_that_the_answer_is_about_stays(content):
    assert split_thinking(content) == ("", content)


def test_a_tag_of_the_source_stays():
    assert split_thinking("A</think>B", source="a</think>b") == ("", "A</think>B")


@pytest.mark.parametrize("size", [1, 3, 100])
@pytest.mark.parametrize(
    ("content", "parts"),
    [
        ("<think>1 < 2</think>\n\nYes, so.", ("1 < 2", "Yes, so.")),
        ("<b>Hi", ("", "<b>Hi")),
        ("<", ("", "<")),
        ("<think>a </", ("a </", "")),
        ("<think>a</think>", ("a", "")),
    ],
)
def test_a_stream_is_split_in_the_same_way(content, parts, size):
    assert streamed(content, size) == parts


@pytest.mark.parametrize("size", [1, 3, 100])
@pytest.mark.parametrize(
    ("content", "answer", "is_remembered"),
    [
        (UNOPENED, "Yes.", True),
        ("<think>Hm.</think>Yes.", "Yes.", True),
        ("Hm.</think>", "", True),
        ("Yes, 1 </", "Yes, 1 </", False),
        ("The </think> tag ends it.", "The </think> tag ends it.", False),
    ],
)
def test_once_a_template_is_known_to_open_the_thinking_only_the_answer_is_text(
    content, answer, is_remembered, size
):
    assert streamed(UNOPENED, size) == ("", UNOPENED)

    assert streamed(content, size)[1] == answer
    assert streamed(UNOPENED, size)[1] == ("Yes." if is_remembered else UNOPENED)


def test_what_is_remembered_holds_for_one_team_model_and_kind_of_request():
    streamed(UNOPENED)

    with acting_as(Caller("blue")):
        assert streamed("Yes.") == ("", "Yes.")
    for other in ({"model": "large"}, {"think": False}, {"output": "json"}):
        assert streamed("Yes.", **other) == ("", "Yes.")
    split_by_host = ThinkingStream(Chat(()), "small")
    assert [split_by_host.feed("", "Hm."), split_by_host.feed("Yes.")] == [("Hm.", ""), ("", "Yes.")]


def test_past_replies_lose_their_thinking_unless_the_user_wrote_the_tag():
    texts = ["Is it?", UNOPENED, "Copy a</think>B", "a</think>B", "Go on.", UNOPENED]
    chat = Chat(tuple(map(Message.of, ["user", "assistant"] * 3, texts)))

    assert [each.text for each in without_past_thinking(chat).messages] == [texts[0], "Yes.", *texts[2:]]
