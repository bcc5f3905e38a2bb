"""The physics that holds on every row of a track."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from posydon_tracks.common.compiled import njit
from posydon_tracks.common.physics.columns import (
    BASIC_COLUMNS,
    COLUMNS,
    OFF,
    ON_ABOVE,
    RATE,
    Kind,
    of_kind,
    positions,
)
from posydon_tracks.common.physics.constants import KEPLER, LOG_TEFF_SUN
from posydon_tracks.interpolation.tracks.between_rows import transfer_balance


@njit(cache=True)
def make_increasing(time: np.ndarray) -> None:
    """Push ages that repeat or step back just past the one before, in place.

    The least step, about an hour, is still there after adding the age of the universe.
    """
    for row in range(1, len(time)):
        time[row] = max(time[row], time[row - 1] * (1 + 1e-14) + 1e-4)


class _Layout(NamedTuple):
    """Positions of the columns that the laws speak of; -1 for an absent one."""

    basic: np.ndarray  # time, both masses, period, rate, separation
    surface: np.ndarray  # (2, 3): log L, log R and log Teff of each star
    switched: np.ndarray
    abundances: np.ndarray
    inner_masses: np.ndarray  # (n, 2): a column and its star's mass
    core_radii: np.ndarray  # (n, 2): a column and its star's log R


@lru_cache
def _layout(columns: tuple[str, ...]) -> _Layout:
    def beside(kind: Kind, bound: str) -> np.ndarray:
        own = np.flatnonzero(of_kind(columns, kind))
        bounds = positions(columns, [f"S{COLUMNS[columns[at]].star}_{bound}" for at in own])
        return np.ascontiguousarray(np.column_stack([own, bounds])[bounds >= 0])

    surface = [f"S{star}_log_{name}" for star in (1, 2) for name in ("L", "R", "Teff")]
    return _Layout(
        np.array([columns.index(name) for name in BASIC_COLUMNS]),
        positions(columns, surface).reshape(2, 3),
        np.flatnonzero(of_kind(columns, Kind.SWITCHED)),
        np.flatnonzero(of_kind(columns, Kind.ABUNDANCE)),
        beside(Kind.INNER_MASS, "mass"),
        beside(Kind.CORE_RADIUS, "log_R"),
    )


def constrain(
    values: np.ndarray,
    offsets: np.ndarray,
    columns: Sequence[str],
    reference: np.ndarray | None = None,
    log_teff_sun: tuple[float, float] = (LOG_TEFF_SUN, LOG_TEFF_SUN),
) -> None:
    """Make tracks obey physics, in place.

    Time increases; the total mass never grows; the separation follows from Kepler's law and
    the temperature from Stefan-Boltzmann; cores lie inside their star and abundances in [0, 1].

    Parameters
    ----------
    values : (n_rows, n_columns) float64
        The rows of all tracks, with at least the `BASIC_COLUMNS`. NaN stays NaN.
    offsets : (n + 1,) int
        The first row of each track, and the number of rows.
    columns : sequence of str
        The names of the columns.
    reference : (n_rows, n_columns) float64, optional
        The same rows before they were stretched or rescaled. Each episode's transfer rate is
        then scaled so that its integral matches the donor's loss as well as it does there.
    log_teff_sun : pair of float
        The constant of the Stefan-Boltzmann law for each star; by default POSYDON's.
    """
    layout = _layout(tuple(columns))
    _constrain(values, offsets, layout, log_teff_sun)
    if reference is not None:
        _balance_transfer(values, reference, offsets, layout.basic)


@njit(cache=True)
def _constrain(
    values: np.ndarray, offsets: np.ndarray, layout: _Layout, log_teff_sun: tuple[float, float]
) -> None:
    time, mass_1, mass_2, period, _, separation = layout.basic
    for track in range(len(offsets) - 1):
        make_increasing(values[offsets[track] : offsets[track + 1], time])
        for at in range(offsets[track], offsets[track + 1]):
            row = values[at]
            if at > offsets[track]:
                _forbid_growth(values[at - 1], row, mass_1, mass_2)
            row[separation] = np.cbrt(KEPLER * (row[mass_1] + row[mass_2]) * row[period] ** 2)
            for star in range(2):
                log_l, log_r, log_teff = layout.surface[star]
                if min(log_l, log_r, log_teff) >= 0:
                    row[log_teff] = log_teff_sun[star] + row[log_l] / 4 - row[log_r] / 2
            for column in layout.switched:
                if row[column] < ON_ABOVE:
                    row[column] = OFF
            for column in layout.abundances:
                _limit(row, column, 1.0)
            for k in range(len(layout.inner_masses)):
                _limit(row, layout.inner_masses[k, 0], row[layout.inner_masses[k, 1]])
            known, radius = -1, 0.0
            for k in range(len(layout.core_radii)):
                if layout.core_radii[k, 1] != known:
                    known = layout.core_radii[k, 1]
                    radius = 10.0 ** row[known] * (1 - 1e-15)
                _limit(row, layout.core_radii[k, 0], radius)


@njit(cache=True, inline="always")
def _limit(row: np.ndarray, column: int, bound: float) -> None:
    if row[column] < 0:
        row[column] = 0.0
    elif row[column] > bound:
        row[column] = bound


@njit(cache=True, inline="always")
def _forbid_growth(before: np.ndarray, row: np.ndarray, mass_1: int, mass_2: int) -> None:
    """Take any excess of total mass from the star that gained."""
    total = before[mass_1] + before[mass_2]
    if row[mass_1] + row[mass_2] > total:
        gainer, other = mass_1, mass_2
        if row[mass_2] - before[mass_2] > row[mass_1] - before[mass_1]:
            gainer, other = mass_2, mass_1
        row[other] = min(row[other], before[other])
        row[gainer] = total - row[other]
        if row[mass_1] + row[mass_2] > total:
            row[gainer] -= 4e-16 * total


@njit(cache=True)
def _balance_transfer(
    values: np.ndarray, reference: np.ndarray, offsets: np.ndarray, basic: np.ndarray
) -> None:
    rate = basic[RATE]
    for track in range(len(offsets) - 1):
        start = offsets[track]
        while start < offsets[track + 1]:
            stop = start
            while stop < offsets[track + 1] and values[stop, rate] > ON_ABOVE:
                stop += 1
            wanted = _balance(reference[start:stop], basic)
            # Where a wind takes nearly all the mass, the loss says little about the rate.
            shift = min(1.0, 10 ** (wanted + 1)) * (wanted - _balance(values[start:stop], basic))
            if np.isfinite(shift):
                for at in range(start, stop):
                    values[at, rate] += shift
            start = stop + 1


@njit(cache=True)
def _balance(rows: np.ndarray, basic: np.ndarray) -> float:
    time, mass_1, mass_2, _, rate, _ = basic
    return transfer_balance(rows[:, time], rows[:, mass_1], rows[:, mass_2], rows[:, rate])
