import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest

from scripts.parts.cache import PartError, cache_folder
from scripts.parts.models import ensure_model
from scripts.parts.postgres import running_postgres
from scripts.parts.processes import running
from scripts.parts.programs import program

ROOT = Path(__file__).parents[2]
ADD = {
    "type": "function",
    "function": {
        "name": "add",
        "description": "Adds two numbers.",
        "parameters": {"type": "object", "properties": {"a": {"type": "number"}, "b": {"type": "number"}}},
    },
}


def wait_until_gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while any(map(alive, processes)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def post(url, path, **body):
    response = httpx.post(url + path, json={"stream": False, **body}, timeout=None, trust_env=False)
    return response.raise_for_status().json()


def test_a_program_on_path_is_used(tmp_path, monkeypatch):
    (tmp_path / "buf").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert program("buf") == tmp_path / "buf"


def test_a_postgres_without_pgvector_is_passed_over_for_the_cached_one(tmp_path, monkeypatch):
    (tmp_path / "postgres").touch(mode=0o755)
    cached = tmp_path / "programs" / "postgres"
    cached.mkdir(parents=True)
    (cached / ".installed").touch()
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CORRAL_CACHE", str(tmp_path))
    assert program("postgres") == cached / "bin" / "postgres"


def test_a_server_that_exits_is_reported_in_its_own_words():
    server = running(["sh", "-c", "echo port in use; exit 1"], is_ready=lambda: False)
    with pytest.raises(PartError, match="sh did not start: port in use"), server:
        pass


def test_an_unknown_model_is_refused_with_the_choices():
    with pytest.raises(PartError, match="Choose from smollm2:135m"):
        ensure_model("", "smollm3")


@pytest.mark.real
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_ollama_and_its_runner_end_with_their_parent(ending):
    script = """
import httpx, signal, sys
from scripts.parts.models import ollama_with
signal.signal(signal.SIGINT, signal.default_int_handler)
with ollama_with("all-minilm") as url:
    body = {"model": "all-minilm", "input": "Hi."}
    httpx.post(url + "/api/embed", json=body, timeout=None, trust_env=False)
    print("loaded", flush=True)
    sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, **pipes) as parent:
        assert parent.stdout.readline() == b"loaded\n"
        children = psutil.Process(parent.pid).children(recursive=True)
        assert sum(child.name() == "ollama" for child in children) >= 2
        parent.send_signal(ending)
        parent.wait()
    wait_until_gone(children)


@pytest.mark.real
@pytest.mark.parametrize("name", ["smollm2:135m", "smollm2-tools:135m"])
def test_smollm2_splits_json_as_its_own_tokenizer_does(real_ollama, name):
    line = '{"tool": "get_film", "arguments": {"title": "Blue Ferry"}}'
    body = {"model": real_ollama.need(name), "prompt": line, "raw": True, "options": {"num_predict": 1}}
    assert post(real_ollama.url, "/api/generate", **body)["prompt_eval_count"] == 19


def rendered(host, name, messages, **fields):
    body = {"model": host.need(name), "messages": messages, "_debug_render_only": True, **fields}
    return post(host.url, "/api/chat", **body)["_debug_info"]["rendered_template"]


@pytest.mark.real
@pytest.mark.parametrize("name", ["smollm2:135m", "smollm2-tools:135m"])
@pytest.mark.parametrize("system", [None, "Be brief."])
def test_templates_write_the_models_own_chat_format(real_ollama, name, system):
    turns = [("user", "Hi."), ("assistant", "Hello."), ("user", "Bye.")]
    sent = [("system", system), *turns] if system else turns
    default = "You are SmolLM, a helpful assistant."
    expected = "".join(
        f"<|im_start|>{r}\n{c}<|im_end|>\n" for r, c in [("system", system or default), *turns]
    )
    prompt = rendered(real_ollama, name, [{"role": role, "content": content} for role, content in sent])
    assert prompt == expected + "<|im_start|>assistant\n"


@pytest.mark.real
def test_the_tools_template_shows_tools_calls_and_results(real_ollama):
    messages = [
        {"role": "user", "content": "2+3?"},
        {"role": "assistant", "tool_calls": [{"function": {"name": "add", "arguments": {"a": 2, "b": 3}}}]},
        {"role": "tool", "content": "5"},
    ]
    prompt = rendered(real_ollama, "smollm2-tools:135m", messages, tools=[ADD])
    assert '<tools>[{"type":"function","function":{"name":"add","description":"Adds two numbers."' in prompt
    assert prompt.endswith(
        "<|im_start|>assistant\n"
        '<tool_call>[{"name": "add", "arguments": {"a":2,"b":3}}]</tool_call><|im_end|>\n'
        "<|im_start|>user\n<tool_response>\n5\n</tool_response>\n"
        "Given this, what is the answer to my question?<|im_end|>\n<|im_start|>assistant\n"
    )


@pytest.mark.real
def test_postgres_keeps_vectors_across_a_restart_and_databases_apart(postgres, postgres_url):
    with psycopg.connect(postgres_url) as database:
        database.execute("create extension vector; create table t as select '[3,4]'::vector as v")
    postgres.restart()
    with psycopg.connect(postgres_url) as database:
        assert database.execute("select vector_norm(v) from t").fetchall() == [(5.0,)]
    with postgres.fresh_database() as url, psycopg.connect(url) as other:
        assert other.execute("select to_regclass('t')").fetchall() == [(None,)]


@pytest.mark.real
@pytest.mark.skipif(os.geteuid() != 0, reason="only root starts PostgreSQL as another user")
def test_postgres_runs_from_a_cache_that_only_root_can_read(tmp_path, monkeypatch):
    (tmp_path / "conda").symlink_to(cache_folder("conda"))
    tmp_path.chmod(0o700)
    monkeypatch.setenv("CORRAL_CACHE", str(tmp_path))
    with running_postgres() as server, psycopg.connect(server.url) as database:
        database.execute("create extension vector; set timezone = 'Asia/Tokyo'")
        assert database.execute("select extract(timezone_hour from now())").fetchall() == [(9,)]
