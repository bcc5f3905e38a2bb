"""Files that appear whole or not at all, and never in place of an input."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from posydon_tracks.common.errors import InputError

PathLike = str | os.PathLike[str]
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def require_file(path: PathLike) -> None:
    """Raise `InputError` unless there is a file to read at `path`."""
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder; name a file.")
    if not Path(path).exists():
        raise InputError(f"There is no file {path}.")


def check_output(path: PathLike, *inputs: PathLike | None) -> None:
    """Refuse, before any long work, a path that cannot be written or that is one of `inputs`."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if Path(path).exists() and not Path(path).is_file():
        raise InputError(f"Cannot write {path}: it is a device or pipe, and no file.")
    if target.exists() and any(x and Path(x).exists() and target.samefile(x) for x in inputs):
        raise InputError(f"Cannot write {path}: it is also an input. Choose another name.")
    for place in (target.parent, target):
        if place.exists() and not os.access(place, os.W_OK):
            raise PermissionError(f"Cannot write {path}: {place} is read-only.")


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a hidden path with the same suffix, which replaces `path` if the block succeeds."""
    check_output(path)
    target = Path(path).resolve()
    partial = target.with_name(f".{target.stem}.{uuid.uuid4().hex[:12]}.partial{target.suffix}")
    try:
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        if error.errno in DISK_FULL and error.filename is None:
            error.filename = os.fspath(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def require_room(path: PathLike, n_bytes: int) -> None:
    """Raise `OSError` unless a file can grow by `n_bytes`; PyTables would fail without a word."""
    size = Path(path).stat().st_size
    try:
        with Path(path).open("ab") as file:
            file.write(os.urandom(n_bytes))  # A compressing file system would not store zeros.
            os.fsync(file.fileno())
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if Path(path).stat().st_size > size:
            os.truncate(path, size)
