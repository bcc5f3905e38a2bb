"""Short names for the content of files, wherever they lie and whatever their dates."""

import functools
import hashlib
import os
import re
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from posydon_tracks.common.cache_folder import cache_folder, mark_used
from posydon_tracks.common.files import PathLike, atomic_path
from posydon_tracks.common.locks import one_job_first

LARGE_FILE = 2**24  # Bytes. A smaller file is read about as fast as its checksum is looked up.
SETTLED = 2.0  # Seconds. Some file systems give writes within one second the same date.
_DIGITS = 16


def checksum(content: bytes) -> str:
    """Return the checksum of some bytes."""
    return hashlib.sha256(content).hexdigest()[:_DIGITS]


def file_checksum(path: PathLike) -> str:
    """Return the checksum of a file. A large one is read only once while it stays untouched.

    Every write moves a file's change time, and no program can set that back.
    """
    path = Path(path).resolve()
    status = path.stat()
    if status.st_size < LARGE_FILE or abs(time.time() - status.st_ctime) < SETTLED:
        return _read_checksum(path)
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode()
    name = f"file_{checksum(os.fsencode(path))}_{checksum(stamp)}.checksum"
    return _looked_up(path, cache_folder() / name)


@functools.cache  # for a job that can keep no note
def _looked_up(path: Path, note: Path) -> str:
    if known := _noted(note):
        return known
    with one_job_first(note.with_suffix(".lease")):
        if known := _noted(note):
            return known
        found = _read_checksum(path)
        with suppress(OSError, ValueError), atomic_path(note) as partial:
            partial.write_text(found)
    return found


def source_checksum(package: Path, without: Collection[str] = ()) -> str:
    """Return the checksum of a package's Python files.

    A file is left out if its path, such as ``plots/life.py``, starts with one of `without`.
    """
    names = sorted(source.relative_to(package).as_posix() for source in package.rglob("*.py"))
    kept = [name for name in names if not (name.startswith(tuple(without)) or "/." in f"/{name}")]
    return checksum(b"".join((package / name).read_bytes() for name in kept))


def _read_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS]


def _noted(note: Path) -> str | None:
    with suppress(OSError, ValueError):
        if re.fullmatch(f"[0-9a-f]{{{_DIGITS}}}", text := note.read_text()):
            mark_used(note)
            return text
    return None
