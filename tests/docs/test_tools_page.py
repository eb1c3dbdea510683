import re
import shlex
from pathlib import Path

from tests.fakes.ollama import embedding_model
from tests.fixtures.stack import until

GUIDE = (Path(__file__).parents[2] / "docs/reference/tools.md").read_text()
BLOCK = re.compile(r"(?:Save this as `(.+?)`.*\n\n)?```(\w+)\n((?s:.*?))```")


def lines(text):
    return [line.rstrip() for line in text.strip().splitlines()]


async def test_the_guides_examples_work_as_printed(start, corral, ollama, tmp_path, monkeypatch):
    ollama.add_model(embedding_model())
    monkeypatch.setenv("PATH", corral.env["PATH"])
    stack, ran = await start(), []
    corral.env["CORRAL_URL"] = stack.url

    async def servers_are_up():
        return all(server.healthy for server in (await stack.client.health()).mcp_servers)

    for file, language, text in BLOCK.findall(GUIDE):
        if language != "console":
            path = tmp_path / (file or "corral.yaml")
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a") as saved:
                saved.write(text)
            continue
        stack.runtime.live_config.reload()
        await until(servers_are_up)
        for example in text.split("$ corral ")[1:]:
            command, _, printed = example.partition("\n")
            outcome = await corral(*shlex.split(command))
            assert outcome.code == 0, (command, outcome.stderr)
            assert not printed or lines(outcome.stdout) == lines(printed), command
            ran.append(outcome.stdout)

    assert len(ran) == GUIDE.count("$ corral ")
    assert "echo: Do we have fewer than 50 bolts?\n" in ran
    assert 'count_stock({"item":"bolts"})' in ran[-1]
