import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from corral.client import CorralError
from corral.common.config.fleet import host_url
from corral.common.config.loading import LiveConfig, load_config

DEPLOY = Path(__file__).parents[2] / "deploy"


def load(tmp_path, content):
    (tmp_path / "corral.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(tmp_path / "corral.yaml")


async def test_the_published_schema_is_current_and_the_examples_meet_it(corral, tmp_path):
    schema = (await corral("config", "schema")).json
    assert schema == json.loads((DEPLOY / "corral.schema.json").read_text()), "run `make generate`"
    assert (await corral("config", "init", "--config", "new.yaml")).code == 0
    assert (await corral("config", "init", "--config", "new.yaml")).code == 1
    assert (await corral("config", "check", "--config", "new.yaml")).stdout == "new.yaml is valid.\n"

    starter = (tmp_path / "new.yaml").read_text()
    uncommented = re.sub(r"(?m)^# (?=\w+:( \[.*)?$|  )", "", starter)
    for text in (starter, uncommented, (DEPLOY / "corral.yaml").read_text()):
        jsonschema.validate(yaml.safe_load(text), schema)
        load(tmp_path, text)
    assert load(tmp_path, uncommented).mcp_servers["time"].command == "mcp-server-time"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("hsots: []", "unknown key 'hsots' (did you mean 'hosts'?)"),
        ("hosts: [{name: a, url: b, slot: 1}]", "hosts[0]: unknown key 'slot' (did you mean 'slots'?)"),
        ("listen: a\nlisten: b", "'listen' appears twice"),
        ("hosts:\n\t- x", "line 2: not valid YAML"),
        ("hosts:\n\t- x", "indent with spaces"),
        ("listen:\xa0a\nhosts: []", "no-break spaces"),
        ("listen: 0.0.0.0:80", "add `teams`"),
        ("database: ${NOT_SET_ANYWHERE}", "'NOT_SET_ANYWHERE' is not set"),
        ("router: {default_category: x}", "is not among `categories`"),
        (b"state_dir: caf\xe9", "save it as UTF-8"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, words):
    with pytest.raises(CorralError) as refusal:
        load(tmp_path, content)
    assert words in refusal.value.message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_variables_paths_and_line_ends(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("PLACE", "é: x")
    config = load(
        tmp_path,
        "state_dir: ${PLACE}\r\nagent:\r\n  max_iterations: ${UNSET:-3}\r\nhosts:\r\n".encode(encoding),
    )
    assert (config.state_dir, config.agent.max_iterations, config.hosts) == (tmp_path / "é: x", 3, [])


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":9", "http://127.0.0.1:9"),
        ("http://gpu", "http://gpu"),
        ('"https://gpu:8/ollama/"', "https://gpu:8/ollama"),
        ("[::1]", "http://[::1]:11434"),
    ],
)
def test_addresses_are_read_as_ollama_reads_them(text, url):
    assert host_url(text) == url


def test_a_config_file_that_cannot_be_examined_is_named_in_one_line(tmp_path):
    with pytest.raises(CorralError, match=r"Cannot read .*: File name too long\."):
        LiveConfig(tmp_path / ("x" * 300))


@pytest.mark.parametrize(
    "text",
    [
        *(f"teams: {{red: {{{key}: }}}}" for key in ("tools", "skills", "models")),
        *(f"agents: {{a: {{{key}: }}}}" for key in ("tools", "skills", "collections", "teams")),
        "schedules: {s: {input: Hi, every_seconds: 9, tools: }}",
        "webhooks: {w: {url: 'http://localhost', secret: 0123456789abcdef0, teams: }}",
    ],
)
def test_an_allow_list_with_no_value_does_not_allow_everything(tmp_path, text):
    (path := tmp_path / "corral.yaml").write_text(text)

    with pytest.raises(CorralError, match="has no value; write"):
        load_config(path)
