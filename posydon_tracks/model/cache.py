"""Fitted models kept on disk, so that many jobs fit a grid once and share its memory."""

import hashlib
import logging
import os
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from posydon_tracks.base.errors import InputError
from posydon_tracks.base.files import PathLike
from posydon_tracks.model.interpolator import TrackInterpolator

logger = logging.getLogger(__name__)

CACHE_VARIABLE = "POSYDON_TRACKS_CACHE"


def cached_model(grid: PathLike, method: str) -> TrackInterpolator:
    """Return the model of a grid, fitting it unless the cache holds one for this very file."""
    grid = Path(grid).resolve()
    folder = Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("posydon-tracks"))
    family = f"{grid.parent.name}_{grid.stem}_{method}_{_digest(os.fsencode(grid))}"
    path = folder / f"{family}_{_fingerprint(grid)}.h5"
    if model := _load_if_whole(path):
        return model
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / f"{family}.lock"):
            if model := _load_if_whole(path):
                return model
            logger.info("Fitting tracks to %s, once; the model goes to %s.", grid, folder)
            model = TrackInterpolator.fit(grid, method=method)
            # Outdated models, and the partial files of killed jobs.
            for outdated in [file for file in folder.glob("*.h5") if family in file.name]:
                outdated.unlink()
            model.save(path)
            return TrackInterpolator.load(path)
    except OSError as error:
        logger.warning(
            "Cannot keep models in %s (%s), so each job fits its own. Point %s at a folder "
            "that you can write to.",
            *(folder, error, CACHE_VARIABLE),
        )
        return model or TrackInterpolator.fit(grid, method=method)


def _load_if_whole(path: Path) -> TrackInterpolator | None:
    try:
        return TrackInterpolator.load(path)
    except (InputError, OSError):
        return None


def _fingerprint(grid: Path) -> str:
    """Identify the grid's content and the code that fits it.

    Every write moves a file's change time, and no copy can set it back, so it stands in for
    reading gigabytes in each job.
    """
    status = grid.stat()
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode()
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return _digest(b"".join([stamp, *(source.read_bytes() for source in sources)]))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
