import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
# A shell's background job ignores SIGINT, and so would the commands that the tests send a Ctrl-C to.
signal.signal(signal.SIGINT, signal.default_int_handler)
gc.set_threshold(50_000)  # as the command does

pytest_plugins = [
    f"tests.fixtures.{path.stem}" for path in sorted(Path(__file__).parent.glob("fixtures/*.py"))
]
pytest.register_assert_rewrite(*pytest_plugins)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
