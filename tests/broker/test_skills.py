from pathlib import Path

import pytest

from corral.broker.skills.library import scan
from tests.fakes.ollama import calls

CLEAN = "---\nname: haiku\ndescription: Use when: a poem, #1.\n---\nCount syllables.\nStop.\n"


def save(folder, content):
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n" + CLEAN.replace("---\n", "--- \n"),
        CLEAN.replace("name:", "metadata:\n  name: other\nhint: [a] [b\nname:"),
        CLEAN.replace("Use when: a poem, #1.", ">-\n  Use when:\n  a poem, #1."),
        CLEAN.replace("Use when: a poem, #1.", '"Use when: a poem, #1."'),
    ],
)
def test_a_skill_loads_as_people_write_it(tmp_path, text):
    save(tmp_path / "poems", text)

    skill = scan([tmp_path]).skills["haiku"]

    assert (skill.description, skill.body) == ("Use when: a poem, #1.", "Count syllables.\nStop.")
    assert skill.warnings == ["its name differs from its folder's, 'poems'"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("# Haiku", "front matter"),
        ("---\nname: x\n---\nBody.", "no description"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        (CLEAN, "has the same name"),
    ],
)
def test_a_skill_that_cannot_load_is_named_with_the_reason(tmp_path, content, reason):
    save(tmp_path / "a", CLEAN)
    save(tmp_path / "b", content)

    shelf = scan([tmp_path])

    assert list(shelf.skills) == ["haiku"]
    assert reason in shelf.unusable[tmp_path / "b" / "SKILL.md"]


async def test_bundled_files_are_read_on_demand_and_only_within_the_folder(toolbox, ollama, tmp_path):
    folder = tmp_path / "skills" / "haiku"
    save(folder, CLEAN)
    (folder / "seasons.md").write_text("Snow is winter.")
    (folder / ".env").write_text("private")
    (folder / "link").symlink_to(tmp_path / "corral.yaml")
    tools = await toolbox("agent", skills=["skills"])
    read = calls("read_skill_file", skill="haiku", path="seasons.md")
    ollama.will_say(calls("load_skill", name="haiku"), read, "Done.")

    await tools.client.run("A haiku.")

    results = [each["content"] for each in ollama.requests[-1].body["messages"] if each["role"] == "tool"]
    assert results[0].endswith("for read_skill_file: seasons.md")
    assert results[1] == "Snow is winter."
    for path in ("../../corral.yaml", str(tmp_path / "corral.yaml"), "link", ".env", "a\0"):
        assert "outside the skill's folder" in await tools.error("read_skill_file", skill="haiku", path=path)


async def test_of_hundreds_of_skills_only_the_relevant_are_listed(toolbox, tmp_path):
    save(tmp_path / "skills" / "haiku", CLEAN)
    for number in range(300):
        save(tmp_path / "skills" / f"form-{number}", f"---\ndescription: Fills in form {number}.\n---\nFill.")
    tools = await toolbox(skills=["skills"])

    assert [skill.name for skill in (await tools.equip("Write me a poem.")).skills] == ["haiku"]
    listed = [skill.name for skill in (await tools.equip("I need form 77.")).skills]
    assert "form-77" in listed
    assert len(listed) <= 6
    assert await tools.offered_for("Hello.") == []


def test_the_example_skills_are_flawless():
    shelf = scan([Path(__file__).parents[2] / "deploy" / "skills"])

    assert [skill.warnings for skill in shelf.skills.values()] == [[], [], []]
    assert not shelf.unusable
