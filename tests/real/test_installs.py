"""corral as users install it, outside the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.fakes.mcp_server import mcp_server
from tests.fakes.ollama import calls

pytestmark = pytest.mark.real

ROOT, UV = Path(__file__).parents[2], Path(sys.executable).with_name("uv")


def uv(*arguments):
    subprocess.run([UV, "--quiet", *arguments], check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
async def test_an_installed_corral_runs_a_tool(corral, ollama, tmp_path, source):
    package = f"git+file://{ROOT}"
    if source == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv", "--constraints", ROOT / "requirements.lock", package)
    corral.program = tmp_path / "venv" / "bin" / "corral"
    corral.configure(mcpServers={"kit": mcp_server("add")})
    ollama.will_say(calls("add", a=2, b=3), "It is 5.")

    outcome = await corral("run", "Add 2 and 3.")

    assert (outcome.stdout, "result   5" in outcome.stderr) == ("It is 5.\n", True), outcome.stderr
    assert (await corral("config", "init", "--config", "new.yaml")).code == 0
