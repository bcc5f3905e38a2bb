"""A cheap simulator of X-ray binaries: fitting formulae until overflow, then predicted tracks.

It stands in for POSYDON where a benchmark needs 100,000 binaries, and is no astrophysical model.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from posydon_tracks import TrackInterpolator, Tracks
from posydon_tracks.common.physics.accretion import roche_lobe_fraction
from posydon_tracks.common.physics.columns import LG_OVERFLOW
from posydon_tracks.common.physics.constants import period_from_separation, separation_from_period

N_DIM = 6
_MAIN_SEQUENCE = "H-rich_Core_H_burning"
_STAR = ("mass", "log_R", "log_L", "lg_wind_mdot", "surface_h1", "surf_avg_omega_div_omega_crit")
_TRACKED = ["S2_mass", "orbital_period", "lg_mtransfer_rate", *(f"S1_{name}" for name in _STAR)]


def _lifetime(mass):
    return 3e6 + 1e10 * mass**-2.7


def _log_radius(mass, life_used):
    return 0.6 * np.log10(mass) + 0.3 * life_used + 2 * life_used**40


def draw(points: np.ndarray) -> pd.DataFrame:
    """Return one binary per point of the unit cube; star 2 is the one that collapses."""
    mass, ratio, period, survival, eccentricity, rotation = points.T
    primary = (7**-1.3 + mass * (150**-1.3 - 7**-1.3)) ** (-1 / 1.3)
    star = 0.5 + ratio * (primary - 0.5)
    remnant = np.where(primary < 20, 1.4, 0.25 * primary)
    period, eccentricity = 10 ** (3.3 * period), 0.6 * eccentricity
    periastron = separation_from_period(star + remnant, period) * (1 - eccentricity)
    log_lobe = np.log10(periastron * roche_lobe_fraction(star, remnant))
    used = np.full(len(star), 0.5)
    for halving in range(2, 32):
        used += np.where(_log_radius(star, used) < log_lobe, 1, -1) * 0.5**halving
    collapse, onset = _lifetime(primary), used * _lifetime(star)
    return pd.DataFrame(
        {
            "primary": primary,
            "star": star,
            "remnant": remnant,
            "period": period,
            "eccentricity": eccentricity,
            "rotation": rotation,
            "collapse": collapse,
            "onset": onset,
            "onset_period": period_from_separation(star + remnant, periastron),
            "bound": (survival < np.where(primary < 20, 0.1, 0.3)) & (onset > collapse + 1),
        }
    )


def _rows(binaries: pd.DataFrame, age, step: str, **columns) -> pd.DataFrame:
    """Rows of the detached pair of a star and a compact object, with some columns replaced."""
    star, used = binaries["star"], np.minimum(age / _lifetime(binaries["star"]), 1)
    log_luminosity = np.minimum(3.6 * np.log10(star), 2.7 + 1.8 * np.log10(star)) + 0.4 * used
    rows = {
        "state": "detached",
        "event": "",
        "step_names": step,
        "time": age,
        "orbital_period": binaries["period"],
        "eccentricity": binaries["eccentricity"],
        "lg_mtransfer_rate": -99.0,
        "S1_state": _MAIN_SEQUENCE,
        "S1_mass": star,
        "S1_log_R": _log_radius(star, used),
        "S1_log_L": log_luminosity,
        "S1_lg_wind_mdot": 1.7 * log_luminosity - 15.5,
        "S1_surface_h1": 0.7,
        "S1_surf_avg_omega_div_omega_crit": binaries["rotation"] * (1 - 0.3 * used),
        "S1_spin": 0.0,
        "S2_state": np.where(binaries["remnant"] < 2.5, "NS", "BH"),
        **{f"S2_{name}": np.nan for name in _STAR},
        "S2_mass": binaries["remnant"],
        "S2_spin": 0.0,
    }
    return pd.DataFrame(rows | columns, index=binaries.index).rename_axis("binary_index")


@dataclass(frozen=True)
class Simulator:
    """Turns drawn binaries into histories, or straight into their states at given ages."""

    model: TrackInterpolator

    def histories(
        self, binaries: pd.DataFrame, tolerance: float, detached_rows: int = 100
    ) -> pd.DataFrame:
        """Return the whole lives, with tracks thinned to `tolerance`."""
        unborn = {"S2_state": _MAIN_SEQUENCE, "S2_mass": binaries["primary"]}
        bound = binaries[binaries["bound"]]
        detached = bound.loc[bound.index.repeat(detached_rows)]
        share = np.tile(np.arange(1, detached_rows + 1) / detached_rows, len(bound))
        ages = detached["collapse"] + share * (detached["onset"] - detached["collapse"])
        survives = np.where(binaries["bound"], "detached", "disrupted")
        tracks = self._tracks(bound).thin(tolerance)
        phases = [
            _rows(binaries, 0.0, "initial_cond", **unborn),
            _rows(binaries, 0.0, "step_HMS_HMS", **unborn),
            _rows(binaries, binaries["collapse"], "step_HMS_HMS", event="CC2", **unborn),
            _rows(binaries, binaries["collapse"], "step_SN", state=survives),
            _rows(detached, ages, "step_detached"),
            _overflow(bound.loc[bound.index.repeat(tracks.lengths)], tracks),
        ]
        return pd.concat(phases).sort_index(kind="stable")

    def snapshot(self, binaries: pd.DataFrame, ages: np.ndarray) -> pd.DataFrame:
        """Return the X-ray binaries at one age each, from the formulae and unthinned tracks."""
        binaries = binaries.assign(age=ages)[binaries["bound"]]
        detached = binaries[binaries["age"].between(binaries["collapse"], binaries["onset"])]
        later = binaries[binaries["age"] > binaries["onset"]]
        now = self._tracks(later).at((later["age"] - later["onset"]).to_numpy()[:, np.newaxis])
        overflowing = _overflow(later, now).dropna(subset="S1_mass")
        return pd.concat([_rows(detached, detached["age"], "step_detached"), overflowing])

    def _tracks(self, binaries: pd.DataFrame) -> Tracks:
        initial = binaries[["star", "remnant", "onset_period"]].to_numpy().T
        return self.model.predict(*initial, columns=_TRACKED)


def _overflow(binaries: pd.DataFrame, tracks: Tracks) -> pd.DataFrame:
    state = np.where(tracks["lg_mtransfer_rate"] > LG_OVERFLOW, "RLO1", "detached")
    columns = {name: tracks[name] for name in _TRACKED}
    age = binaries["onset"] + tracks["time"]
    return _rows(binaries, age, "step_CO_HMS_RLO", state=state, eccentricity=0.0, **columns)
