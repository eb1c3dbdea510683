"""How often a search of corral 0.1.0's docs finds the answer."""

import subprocess
import tempfile
from pathlib import Path

import yaml

from corral.cli.connection import own_services
from corral.common.config.loading import LiveConfig
from scripts.bench.rows import DOCS, Row
from scripts.parts.models import ensure_model
from scripts.parts.ollama import running_ollama

QUESTIONS = yaml.safe_load(Path(__file__).with_name("questions.yaml").read_text())
RELEASE = "7b4b18b"
"""The commit of 0.1.0. Its docs do not change, so the questions stay answerable and figures comparable."""


def git(*arguments):
    return subprocess.run(
        ["git", *arguments], cwd=DOCS.parent, check=True, stdout=subprocess.PIPE
    ).stdout.decode()


def corpus():
    paths = git("ls-tree", "--name-only", RELEASE, "README.md", "docs/").split()
    return {Path(path).name: git("show", f"{RELEASE}:{path}") for path in paths if path.endswith(".md")}


def holds(text, answer):
    return answer in " ".join(text.split())


async def recall_of(client, mode):
    found = 0
    for question, answer in QUESTIONS.items():
        reply = await client.search_knowledge(question, mode=mode)
        assert not reply.warnings, reply.warnings
        found += any(holds(passage.text, answer) for passage in reply.passages)
    return 100 * found / len(QUESTIONS)


async def recall():
    pages = corpus()
    with running_ollama() as url, tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "corral.yaml")
        models = {"embedding": ensure_model(url, "all-minilm")}
        config.write_text(yaml.safe_dump({"hosts": [{"name": "local", "url": url}], "models": models}))
        async with own_services(LiveConfig(config), "broker") as client:
            added = [await client.add_document("docs", name, text) for name, text in pages.items()]
            shares = {mode: await recall_of(client, mode) for mode in ("both", "vector", "keyword")}
    notes = f"{len(QUESTIONS)} questions, {sum(each.passages for each in added)} passages"
    for mode in ("vector", "keyword"):
        yield Row("Recall at 5", "%", shares["both"], f"{mode} alone", shares[mode], notes=notes)
