"""Fitted models kept on disk, so that many jobs fit a grid once and share its memory."""

import logging
import uuid
from contextlib import suppress
from pathlib import Path

from posydon_tracks.common.cache_folder import (
    CACHE_VARIABLE,
    cache_folder,
    mark_used,
    remove_unused,
)
from posydon_tracks.common.checksums import file_checksum, source_checksum
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike, require_file
from posydon_tracks.common.locks import one_job_first
from posydon_tracks.interpolation.model.interpolator import TrackInterpolator

logger = logging.getLogger(__name__)

_NO_PART_OF_A_FIT = (
    *("analysis/", "commands/", "filling/", "ini/", "plots/", "plugin/"),
    "common/populations/",
)


def cached_model(grid: PathLike, method: str) -> TrackInterpolator:
    """Return the model of a grid, fitting it unless the cache holds one for the same content."""
    require_file(grid)
    code = source_checksum(Path(__file__).parents[2], without=_NO_PART_OF_A_FIT)
    content = file_checksum(grid)
    path = cache_folder() / f"{method}_{content}_{code}.h5"
    if model := _load_if_whole(path):
        return model
    with one_job_first(path.with_suffix(".lease")):
        if model := _load_if_whole(path):
            return model
        logger.info("Fitting tracks to %s, once; the model goes to %s.", grid, path.parent)
        model = TrackInterpolator.fit(grid, method=method)
        if file_checksum(grid) != content:
            raise InputError(f"{grid} changed while it was read. Start again once it is whole.")
        try:
            return _load_if_whole(path) or _keep(model, path)
        except OSError as error:
            logger.warning(
                "Cannot keep models in %s (%s), so each job fits its own. Point %s at a folder "
                "that you can write to.",
                *(path.parent, error, CACHE_VARIABLE),
            )
            return model


def _load_if_whole(path: Path) -> TrackInterpolator | None:
    try:
        model = TrackInterpolator.load(path)
    except (InputError, OSError):
        return None
    mark_used(path)
    return model


def _keep(model: TrackInterpolator, path: Path) -> TrackInterpolator:
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_unused()
    # Over NFS, replacing a file ends the jobs that have it mapped, and renaming it does not.
    with suppress(FileNotFoundError):
        path.rename(path.with_suffix(f".{uuid.uuid4().hex}.h5"))
    model.save(path)
    return TrackInterpolator.load(path)
