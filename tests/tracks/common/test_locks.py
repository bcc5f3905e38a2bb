import os
import socket
import subprocess
import sys

import pytest

from posydon_tracks.common import locks
from posydon_tracks.common.locks import LockedError, locked


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "LEASE", 1.0)
    monkeypatch.setattr(locks, "HEARTBEAT", 0.05)
    return tmp_path / "lease"


@pytest.mark.parametrize("wait", [True, False])
def test_the_lock_of_a_job_killed_on_another_machine_expires(path, wait):
    with locked(path):
        left_behind = path.read_text().replace(socket.gethostname(), "elsewhere")
    assert "elsewhere" in left_behind
    path.write_text(left_behind)
    with locked(path, wait) as confirm:
        confirm()
    assert not path.exists()


@pytest.mark.parametrize("wait", [True, False])
def test_a_living_holder_keeps_its_lock_and_nobody_waits_for_ever(path, wait, monkeypatch):
    if wait:
        monkeypatch.setattr(locks, "PATIENCE", 1.5)
    with locked(path) as confirm:
        code = f"""from posydon_tracks.common import locks
locks.LEASE, locks.HEARTBEAT, locks.PATIENCE = 1.0, 0.05, {locks.PATIENCE}
with locks.locked(locks.Path({os.fspath(path)!r}), {wait}): pass"""
        other = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
        confirm()
    assert "Another job holds" in other.stderr


def test_a_holder_notices_that_its_lock_was_taken_over(path):
    with locked(path) as confirm:
        path.unlink()
        with pytest.raises(LockedError, match="took over"):
            confirm()
