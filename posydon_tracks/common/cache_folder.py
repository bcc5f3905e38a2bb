"""The folder for what can be made again: models, checksums and compiled code."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

CACHE_VARIABLE = "POSYDON_TRACKS_CACHE"
UNUSED_DAYS = 30  # Longer than clusters let a job run, so no job still has such a file open.

# The folder may be a scratch folder of the user's. Only our names hold two digests in a row.
_OWN_NAME = re.compile(r".+_[0-9a-f]{16}_[0-9a-f]{16}(\.\w+)*\.(h5|checksum)")


def cache_folder() -> Path:
    """Return the folder, which may not exist yet."""
    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("posydon-tracks"))


def mark_used(path: Path) -> None:
    """Keep a file for another `UNUSED_DAYS`."""
    with suppress(OSError):
        os.utime(path)


def remove_unused() -> None:
    """Remove our files that no job has used for `UNUSED_DAYS`."""
    for path in cache_folder().glob("*"):
        with suppress(OSError):
            status = path.stat()
            idle = time.time() - max(status.st_atime, status.st_mtime)
            if _OWN_NAME.fullmatch(path.name) and idle > UNUSED_DAYS * 86400:
                path.unlink()
