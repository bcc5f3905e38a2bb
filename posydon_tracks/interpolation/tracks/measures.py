"""How far predicted tracks are from true ones.

Both arguments of each function hold the same binaries in the same order. Of the ten
`QUANTITIES`, those that both have are measured.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from posydon_tracks.common.compiled import njit
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.columns import LG_OVERFLOW, ON_ABOVE, QUANTITIES
from posydon_tracks.interpolation.tracks.between_rows import time_above, transfer_totals
from posydon_tracks.interpolation.tracks.table import Tracks

HIGH_ERROR = 0.1
"""The pointwise error in a mass or the period above which the paper's error types apply."""
LG_RATES = (-7, -6, -5, -4)
"""The lg of the transfer rates in Msun/yr above which times are compared."""

_RATE = "lg_mtransfer_rate"
_TIMING_WINDOW = 0.05  # a feature that is off by this share of the lifetime is only mistimed
_LARGE_DROP = 0.1
_HR_POINTS = 200

Track = dict[str, np.ndarray]


def _quantities(predicted: Tracks, true: Tracks) -> list[str]:
    if len(predicted) != len(true):
        raise InputError(f"There are {len(predicted)} predicted and {len(true)} true tracks.")
    return [name for name in QUANTITIES if name in predicted.columns and name in true.columns]


def _each_track(tracks: Tracks, names: list[str]) -> Iterator[Track]:
    table = {name: np.ascontiguousarray(tracks[name]) for name in ["time", *names]}
    for start, stop in zip(tracks.offsets[:-1], tracks.offsets[1:], strict=True):
        yield {name: column[start:stop] for name, column in table.items()}


def pointwise_errors(predicted: Tracks, true: Tracks) -> pd.DataFrame:
    """Return the paper's equation 12 on every true row, a column per quantity.

    The transfer rate counts only where it truly exceeds 1e-10 Msun/yr, and a predicted track
    that ends early holds its last values.
    """
    names = _quantities(predicted, true)
    found = [np.empty((0, len(names)))]
    for guess, truth in zip(_each_track(predicted, names), _each_track(true, names), strict=True):
        found.append(np.column_stack([_pointwise(guess, truth, name) for name in names]))
    index = pd.Index(np.repeat(true.binary_index, true.lengths), name="binary_index")
    return pd.DataFrame(np.concatenate(found), index=index, columns=names)


def _pointwise(guess: Track, truth: Track, name: str) -> np.ndarray:
    counts = truth[name] > LG_OVERFLOW if name == _RATE else np.abs(truth[name]) > 0
    error = np.interp(truth["time"], guess["time"], guess[name]) - truth[name]
    error[np.isnan(error)] = np.inf
    return np.abs(np.divide(error, truth[name], out=np.full(len(error), np.nan), where=counts))


def track_errors(predicted: Tracks, true: Tracks) -> pd.DataFrame:
    """Return the errors of each track: NaN where one does not apply, inf where it is missed.

    Returns
    -------
    DataFrame, indexed like `true`, with the columns
        ``area_<quantity>``: the paper's equation 13;
        ``area``: their geometric mean;
        ``hr_distance``: the mean distance between star 1's curves in (4 log Teff, log L);
        ``overflow_time``, ``transferred_mass``: in dex, for tracks that truly overflow;
        ``drop_offset``: of the age of star 1's drop in mass, over the true lifetime;
        ``error_type``: "A" (timing), "B" (class), "C" (shape), or "" if no error is high.
    """
    names = _quantities(predicted, true)
    pairs = zip(_each_track(predicted, names), _each_track(true, names), strict=True)
    areas = [f"area_{name}" for name in names]
    others = ["hr_distance", "overflow_time", "transferred_mass", "drop_offset", "error_type"]
    with np.errstate(divide="ignore", invalid="ignore"):
        rows = [
            [
                *(_area_error(guess, truth, name) for name in names),
                _hr_distance(guess, truth),
                *_transfer_errors(guess, truth),
                _drop_offset(guess, truth),
                _error_type(guess, truth),
            ]
            for guess, truth in pairs
        ]
    index = pd.Index(true.binary_index, name="binary_index")
    errors = pd.DataFrame(rows, index=index, columns=areas + others)
    errors.insert(0, "area", np.exp(np.log(errors[areas].astype(float) + 1e-12).mean(axis=1)))
    misclassified = (predicted.classes != true.classes) & (predicted.classes != "unknown")
    errors.loc[misclassified & (errors["error_type"] != ""), "error_type"] = "B"
    return errors


def times_above(tracks: Tracks) -> pd.DataFrame:
    """Return the time in yr that each track spends above each of the `LG_RATES`."""
    times = [
        [_time_above(track["time"], track[_RATE], level) for level in LG_RATES]
        for track in _each_track(tracks, [_RATE])
    ]
    return pd.DataFrame(times, index=tracks.binary_index, columns=LG_RATES)


@njit(cache=True)
def _time_above(time: np.ndarray, lg_rate: np.ndarray, level: float) -> float:
    total = 0.0
    for row in range(1, len(time)):
        total += time_above(time[row] - time[row - 1], lg_rate[row - 1], lg_rate[row], level)
    return total


def _area_error(guess: Track, truth: Track, name: str) -> float:
    guessed, real = (np.diff(x["time"]) @ (x[name][1:] + x[name][:-1]) for x in (guess, truth))
    return abs(guessed / real - 1)


def _transfer_errors(guess: Track, truth: Track) -> np.ndarray:
    if _RATE in truth:
        guessed, real = (np.array(transfer_totals(x["time"], x[_RATE])) for x in (guess, truth))
        if real[0] > 0:
            return np.abs(np.log10(guessed / real))
    return np.full(2, np.nan)


def _drop_offset(guess: Track, truth: Track) -> float:
    if not {_RATE, "S1_mass"} <= truth.keys():
        return np.nan
    (guessed_age, guessed_drop), (age, drop) = _mass_drop(guess), _mass_drop(truth)
    if drop < _LARGE_DROP:
        return np.nan
    return abs(guessed_age - age) / truth["time"][-1] if guessed_drop > 0 else np.inf


def _mass_drop(track: Track) -> tuple[float, float]:
    """Return when star 1 has made half its loss in mass transfer, and that loss's share of it."""
    on = np.maximum(track[_RATE][1:], track[_RATE][:-1]) > ON_ABOVE
    lost = np.cumsum([0.0, *np.maximum(-np.diff(track["S1_mass"]), 0) * on])
    return np.interp(lost[-1] / 2, lost, track["time"]), lost[-1] / track["S1_mass"][0]


def _error_type(guess: Track, truth: Track) -> str:
    names = [name for name in ("S1_mass", "S2_mass", "orbital_period") if name in truth]
    high = [name for name in names if np.any(_pointwise(guess, truth, name) > HIGH_ERROR)]
    if not high:
        return ""
    window = _TIMING_WINDOW * truth["time"][-1]
    near = np.abs(truth["time"][:, np.newaxis] - guess["time"]) <= window
    for name in high:
        edges = np.interp(truth["time"] + [[-window], [window]], guess["time"], guess[name])
        least = np.minimum(edges.min(axis=0), np.where(near, guess[name], np.inf).min(axis=1))
        most = np.maximum(edges.max(axis=0), np.where(near, guess[name], 0).max(axis=1))
        if np.any(np.abs(truth[name].clip(least, most) / truth[name] - 1) > HIGH_ERROR):
            return "C"
    return "A"


def _hr_distance(guess: Track, truth: Track) -> float:
    if not {"S1_log_Teff", "S1_log_L"} <= truth.keys():
        return np.nan
    first, second = (_even_points(4 * x["S1_log_Teff"], x["S1_log_L"]) for x in (guess, truth))
    if not len(first) or not len(second):
        return np.inf if len(second) else np.nan
    return (_mean_distance(first, second) + _mean_distance(second, first)) / 2


def _even_points(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Resample a curve evenly in length, as complex numbers."""
    curve = (x + 1j * y)[np.isfinite(x + y)]
    if not len(curve):
        return curve
    length = np.cumsum([0.0, *np.abs(np.diff(curve))])
    return np.interp(np.linspace(0, length[-1], _HR_POINTS), length, curve)


@njit(cache=True)
def _mean_distance(points: np.ndarray, curve: np.ndarray) -> float:
    """The mean distance from points to the nearest place on a curve of straight pieces."""
    total = 0.0
    for point in points:
        least = np.inf
        for k in range(len(curve) - 1):
            piece, apart = curve[k + 1] - curve[k], point - curve[k]
            along = (apart * piece.conjugate()).real / (piece.real**2 + piece.imag**2 + 1e-300)
            apart -= min(1.0, max(0.0, along)) * piece
            least = min(least, apart.real**2 + apart.imag**2)
        total += np.sqrt(least)
    return total / len(points)
