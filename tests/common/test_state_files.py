import stat

import pytest

FILES = [name + suffix for name in ("corral.db", "workflows.db") for suffix in ("", "-shm", "-wal")]


@pytest.mark.parametrize("is_new", [True, False])
async def test_only_their_owner_may_read_the_state_files(start, tmp_path, is_new):
    folder = tmp_path / ".corral"
    if is_new:
        folder.mkdir(mode=0o755)
    stack = await start("checkpoint")
    if not is_new:
        await stack.stop()
        for name in FILES:
            (folder / name).touch()
            (folder / name).chmod(0o644)
        await stack.start()

    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}

    assert modes == dict.fromkeys(FILES, 0o600)
