"""Toy grids in memory and on disk, and the laws that every predicted track obeys."""

import functools
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.grid_files import write_grid
from benchmarks.toy_grid import toy_runs
from posydon_tracks import TrackInterpolator
from posydon_tracks.common.physics.columns import COLUMNS, OFF, Kind
from posydon_tracks.common.physics.constants import log_temperature, separation_from_period
from posydon_tracks.interpolation.grids.psygrid import read_grid


def grid_of(runs):
    with tempfile.TemporaryDirectory() as folder:
        return read_grid(write_grid(Path(folder) / "grid.h5", runs))


@functools.cache
def toy_grid():
    return grid_of(toy_runs((6, 5, 12), all_columns=True))


@functools.cache
def toy_model(method="aligned"):
    return TrackInterpolator.fit(toy_grid(), method)


def assert_physical(tracks):
    tracks = tracks[tracks.lengths > 1]
    within = np.diff(np.repeat(np.arange(len(tracks)), tracks.lengths)) == 0
    total = tracks["S1_mass"] + tracks["S2_mass"]
    assert np.all(tracks["time"][tracks.offsets[:-1]] == 0)
    assert np.all(np.diff(tracks["time"] + 1.4e10)[within] > 0)
    assert np.all(np.diff(total)[within] <= 0)
    assert np.all(tracks["S1_mass"] > 0) and np.all(tracks["S2_mass"] > 0)
    kepler = separation_from_period(total, tracks["orbital_period"])
    np.testing.assert_allclose(tracks["separation"], kepler, rtol=1e-12)
    for name in tracks.columns:
        column, values, star = COLUMNS[name], tracks[name], f"S{COLUMNS[name].star}"
        assert np.isfinite(values).all(), name
        if name.endswith("log_Teff"):
            law = log_temperature(tracks[f"{star}_log_L"], tracks[f"{star}_log_R"])
            np.testing.assert_allclose(values, law, atol=1e-3)
            assert len(values) == 0 or np.ptp(values - law) < 1e-12
        elif column.kind is Kind.ABUNDANCE:
            assert np.all((values >= 0) & (values <= 1)), name
        elif column.kind is Kind.INNER_MASS:
            assert np.all((values >= 0) & (values <= tracks[f"{star}_mass"])), name
        elif column.kind is Kind.CORE_RADIUS:
            assert np.all((values >= 0) & (values <= 10 ** tracks[f"{star}_log_R"])), name
    rate = tracks["lg_mtransfer_rate"]
    assert np.all((rate == OFF) | (rate > -25))
