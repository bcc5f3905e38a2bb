"""A model's first use, in a process that has imported no more than POSYDON would have."""

import h5py  # noqa: F401
import numpy as np
import pandas  # noqa: F401
import scipy.spatial  # noqa: F401

import posydon_tracks
from benchmarks.common import cpu_seconds
from benchmarks.speed.clock import megabytes


def first_use(binaries: np.ndarray) -> tuple[float, float]:
    """Return the CPU time of loading and one track, and the private MB added after all tracks.

    The mapped model lies in the page cache, which processes share, and so is not counted.
    """
    before = megabytes("RssAnon")

    def load_and_predict() -> "posydon_tracks.TrackInterpolator":
        model = posydon_tracks.TrackInterpolator.load("model.h5")
        model.predict(*binaries[0], classes="stable_MT")
        return model

    time, model = cpu_seconds(load_and_predict)
    for binary in binaries:
        model.predict(*binary)
    return time, megabytes("RssAnon") - before
