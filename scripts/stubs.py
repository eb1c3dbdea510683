"""Generates the gRPC stubs from protos/. With --check, fails if the committed ones differ."""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
STUBS = "corral/api/v1/*_pb2*.py*"


def generate(folder: Path) -> None:
    tools = Path(sys.executable).parent
    protos = sorted(str(path) for path in (ROOT / "protos").rglob("*.proto"))
    plugins = [f"--plugin={name}={tools / name}" for name in ("protoc-gen-mypy", "protoc-gen-mypy_grpc")]
    outputs = [f"--python_out={folder}", f"--grpc_python_out={folder}"]
    outputs += [f"--mypy_out=quiet:{folder}", f"--mypy_grpc_out=quiet,only_async:{folder}"]
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'protos'}"]
    subprocess.run([*protoc, *plugins, *outputs, *protos], check=True)


def contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob(STUBS)}


def main() -> None:
    if "--check" not in sys.argv:
        generate(ROOT / "services")
        return
    with tempfile.TemporaryDirectory() as fresh:
        generate(Path(fresh))
        if contents(Path(fresh)) != contents(ROOT / "services"):
            sys.exit("The gRPC stubs are stale. Run `make generate` and commit the result.")


if __name__ == "__main__":
    main()
