"""A program that has only the protos, and no corral, puts an agent and runs it."""

import asyncio
import shutil
import subprocess
import sys
from asyncio.subprocess import PIPE
from pathlib import Path

import pytest

from tests.fakes.ollama import calls
from tests.fixtures.teams import teams_of

pytestmark = pytest.mark.real

PROGRAM = """
import sys
sys.path[:0] = [".", sys.argv[2]]

import grpc
from corral.api.v1 import agent_pb2 as pb, agent_pb2_grpc, common_pb2

agents = agent_pb2_grpc.AgentServiceStub(grpc.insecure_channel(sys.argv[1]))
key = [("authorization", "Bearer red")]
settings = pb.AgentSettings(instructions="Be brief.", tools=common_pb2.Names())
agents.PutAgent(pb.PutAgentRequest(name="clerk", settings=settings), metadata=key)
task = pb.Task(input="Where is it?", agent="clerk", functions=[pb.Function(name="locate")])
run = agents.ExecuteRun(pb.ExecuteRunRequest(task=task), metadata=key).run
result = pb.SubmitResultRequest(id=run.id, call_id=run.result_request.calls[0].id, text="In Oslo.")
agents.SubmitResult(result, metadata=key)
*_, last = agents.WatchRun(pb.WatchRunRequest(id=run.id), metadata=key)
print(pb.__file__, run.agent_version, last.event.step.end.output, sep="|")
"""


async def test_stubs_built_outside_the_checkout_start_a_run(start, ollama, tmp_path):
    stack, folder = await start(teams=teams_of(red={})), tmp_path / "elsewhere"
    shutil.copytree(Path(__file__).parents[2] / "protos", folder)
    protos = [str(path.relative_to(folder)) for path in folder.rglob("*.proto")]
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--python_out=.", "--grpc_python_out=."]
    await asyncio.to_thread(subprocess.run, [*protoc, *protos], cwd=folder, check=True)
    (folder / "corral/__init__.py").touch()  # or an installed corral would win
    ollama.will_say(calls("locate"))

    packages = next(each for each in sys.path if each.endswith("site-packages"))
    command = [sys.executable, "-I", "-S", "-c", PROGRAM, stack.grpc_target, packages]
    child = await asyncio.create_subprocess_exec(*command, cwd=folder, stdout=PIPE, stderr=PIPE)
    stdout, stderr = await child.communicate()

    assert child.returncode == 0, stderr.decode()
    stubs, version, output = stdout.decode().strip().split("|")
    assert (Path(stubs).is_relative_to(folder), version, output) == (True, "1", "echo: In Oslo.")
