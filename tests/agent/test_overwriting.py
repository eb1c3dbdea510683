"""A guided model writes to a text that is already there."""

import pytest

from tests.agent.test_guidance import play, tool

FILES = (
    tool("read_file", "Read a file.", path="string"),
    tool("write_file", "Write a file.", False, path="string", content="string"),
)
OLD = "oat milk\nlentils\nrice\n"


def written(text, contents, old=OLD, effect="overwrites", **replies):
    arguments = [{"path": "list.txt", "content": each} for each in contents]
    results = {"read_file": old, "write_file": "{}"}
    played = play(
        text,
        FILES,
        results,
        access="write",
        plan="write_file",
        arguments=arguments,
        effect=effect,
        **replies,
    )
    return [given["content"] for name, given in played.calls if name == "write_file"], played.ending.warnings


def test_an_addition_keeps_the_old_text():
    assert written("Add eggs to list.txt", ["eggs"], edit_kind="add") == ([f"{OLD}eggs\n"], ())


@pytest.mark.parametrize(
    "case",
    [
        {"edit_kind": "replace"},
        {"edit_kind": "add", "effect": "appends"},
        {"edit_kind": "add", "old": {"text": "No such file.", "is_error": True}},
    ],
)
def test_the_content_stands_alone_in_a_replacement_an_appending_tool_or_a_new_file(case):
    assert written("Put eggs in list.txt", ["eggs"], **case) == (["eggs"], ())


def test_an_edit_is_written_again_with_the_old_text_in_view():
    whole = OLD.replace("lentils", "eggs")
    assert written("In list.txt, change lentils to eggs.", ["eggs", whole], edit_kind="replace") == (
        [whole],
        (),
    )


@pytest.mark.parametrize(
    ("text", "case"),
    [
        ("In list.txt, change lentils to eggs.", {"edit_kind": "replace"}),
        ("Add eggs to list.txt", {"edit_kind": "add", "old": {"text": OLD, "unlocked": (tool("more", ""),)}}),
        (
            "Add eggs to list.txt",
            {"edit_kind": "add", "old": '{"size": 24, "text": "oat milk", "mode": 644}'},
        ),
    ],
)
def test_nothing_is_written_where_the_old_text_cannot_be_kept(text, case):
    refusal = "I could not do that. write_file was not called: it would have replaced the whole content."
    assert written(text, ["eggs"], **case) == ([], (refusal,))
