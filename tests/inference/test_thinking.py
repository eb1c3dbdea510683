import pytest

from corral.inference.thinking import ThinkingStream, split_thinking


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
    stream = ThinkingStream()

    pieces = [stream.feed(content[at : at + size]) for at in range(0, len(content), size)] + [stream.flush()]

    assert tuple(map("".join, zip(*pieces, strict=True))) == parts
