"""The cumulative X-ray luminosity function of a population, weighted by duration."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from posydon_tracks.base.arrays import Floats
from posydon_tracks.base.checks import require_known, require_number
from posydon_tracks.base.errors import InputError
from posydon_tracks.histories.chunks import Chunk, Source, read_chunks
from posydon_tracks.histories.conditions import Pieces
from posydon_tracks.histories.intervals import INSTANT, Intervals
from posydon_tracks.physics.states import FAILED_STATE, NS_OR_BH
from posydon_tracks.populations.formed_mass import DEFAULT_BINARY_FRACTION
from posydon_tracks.xrays.census import frame_census, read_census
from posydon_tracks.xrays.emission import MODES, XrayModel, checked_model
from posydon_tracks.xrays.exposure import GROUPS, above_levels

logger = logging.getLogger(__name__)

DEFAULT_DURATION = 1e8
DEFAULT_LUMINOSITIES = 10 ** (np.arange(350, 421) / 10)
MAX_LUMINOSITIES = 2000
_LEAST_YEARS = 2e4  # The age of the universe in Myr is less.
_FEWEST_TRUSTED = 30


def luminosity_function(
    population: Source,
    *,
    duration: float | None = None,
    age: float | tuple[float, float] | None = None,
    model: XrayModel | None = None,
    modes: Sequence[str] = MODES,
    luminosities: ArrayLike = DEFAULT_LUMINOSITIES,
    per: str = "formed",
    binary_fraction: float = DEFAULT_BINARY_FRACTION,
    metallicity: float | None = None,
    weights: pd.Series | None = None,
    selection_is_complete: bool = False,
) -> pd.DataFrame:
    """Return how many X-ray binaries are seen above each luminosity.

    Parameters
    ----------
    population : path or DataFrame
        A population file, plain or importance-sampled; or a ``history`` table, with `weights`.
    duration : float, default 1e8
        Years of constant star formation. The result is per Msun/yr.
    age : float or (float, float), optional
        In place of `duration`: years since a burst, or a range to average over. The result is
        per Msun.
    model : XrayModel, optional
    modes : sequence of {'RLO', 'wind', 'Be'}
        What to count. ``'RLO'`` alone needs no rows in detached phases.
    luminosities : (n,) array
        In erg/s; by default every 0.1 dex from 1e35 to 1e42.
    per : {'formed', 'simulated'}
        The mass meant: that of all stars, or only that within the ranges of the ini file.
    binary_fraction : float
        That among all stars formed.
    metallicity : float, optional
        In solar units; needed if the file holds several.
    weights : Series, optional
        Systems per Msun, by binary index, in place of the file's and of `per`. They must
        include any sampling weight.
    selection_is_complete : bool
        Accept a file from ``export_selection``: it holds all that were ever X-ray binaries.

    Returns
    -------
    DataFrame
        Indexed by ``luminosity``. ``total`` and its parts by accretor (``NS``, ``BH``), donor
        mass (``LMXB``, ``IMXB``, ``HMXB``), donor surface (``H_rich``, ``He_rich``) and mode,
        each with an ``_error``; and ``binaries``, the number that contribute. ``attrs`` has the
        ``unit`` and the ``failed_share`` of the weight.

    Raises
    ------
    InputError
        If the histories do not cover all X-ray binaries at the ages asked for.
    """
    first, last = _ages(duration, age)
    levels, model = _levels(luminosities), checked_model(model)
    modes = [modes] if isinstance(modes, str) else list(modes)
    for mode in modes or [""]:
        require_known(mode, MODES, "mode")
    if isinstance(population, pd.DataFrame):
        census = frame_census(weights)
    else:
        census = read_census(
            population, per, binary_fraction, metallicity, weights, selection_is_complete
        )
    census.require_ages(first, last)

    sums, squares = np.zeros((2, len(GROUPS), len(levels)))
    binaries = np.zeros(len(levels), dtype=np.int64)
    failed_weight = all_weight = histories = 0
    for chunk in read_chunks(population):
        weight = census.weights_of(chunk)
        histories += len(weight)
        all_weight += weight.sum()
        failed_weight += weight[chunk.any_row(chunk["state"] == FAILED_STATE)].sum()
        counted = (weight > 0) & ~chunk.is_partial
        if census.birth_span is None:
            _require_age_reached(chunk, counted, last)
        intervals, pieces = _xray_pieces(Intervals(chunk), counted, first, last, modes)
        for owners, amounts in above_levels(
            intervals, pieces, census.exposure(first, last), model, modes, levels
        ):
            amounts *= weight[owners, np.newaxis]
            sums += amounts.sum(axis=1)
            squares += np.square(amounts).sum(axis=1)
            binaries += (amounts[0] > 0).sum(axis=0)

    if histories < len(census.weights) and not selection_is_complete:
        raise InputError(
            f"There is a history of only {histories:,} of the {len(census.weights):,} binaries. "
            "If the others never were X-ray binaries, say selection_is_complete."
        )

    scale = 1 / (last - first) if age is not None and last > first else 1.0
    table = pd.DataFrame(index=pd.Index(levels, name="luminosity"))
    for name, total, square in zip(GROUPS, sums, squares, strict=True):
        if name in modes or name not in MODES:
            table[name], table[f"{name}_error"] = scale * total, scale * np.sqrt(square)
    table["binaries"] = binaries
    table.attrs["unit"] = "per Msun/yr" if age is None else "per Msun"
    table.attrs["failed_share"] = float(failed_weight / all_weight) if failed_weight else 0.0
    if failed_weight:
        message = "Binaries that failed hold %.1f%% of the weight; they count until they failed."
        logger.warning(message, 100 * table.attrs["failed_share"])
    worth = sums[0, 0] ** 2 / squares[0, 0] if squares[0, 0] else 0.0
    if not worth:
        logger.warning("No binary of this population shines that brightly at these ages.")
    elif worth < _FEWEST_TRUSTED:
        logger.warning(
            "Even the faintest count is worth only %.1f binaries of equal weight, too few to "
            "trust it or its error. Draw more.",
            worth,
        )
    return table


def _ages(duration: float | None, age: float | tuple[float, float] | None) -> tuple[float, float]:
    if age is None:
        duration = DEFAULT_DURATION if duration is None else duration
        _require_years(duration, "The duration")
        return 0.0, duration
    if duration is not None:
        raise InputError("Give a duration of star formation or an age, not both.")
    ages = np.atleast_1d(age).tolist()
    for value in ages[-1:] + [value for value in ages if value != 0]:
        _require_years(value, "An age")
    if len(ages) not in (1, 2) or ages[0] > ages[-1]:
        raise InputError(f"The age is one number or a rising pair, not {age!r}.")
    return ages[0], ages[-1]


def _require_years(value: float, what: str) -> None:
    require_number(value, f"{what}, in years,", above=0)
    if value < _LEAST_YEARS:
        raise InputError(f"{what} is in years, not Myr or Gyr: {value:g} is too small.")


def _levels(luminosities: ArrayLike) -> Floats:
    levels = np.atleast_1d(luminosities)
    if levels.ndim != 1 or not 1 <= len(levels) <= MAX_LUMINOSITIES:
        raise InputError(f"Give a list of 1 to {MAX_LUMINOSITIES} luminosities.")
    for level in levels.tolist():
        require_number(level, "A luminosity", above=0)
        if level < 100:
            raise InputError(f"Luminosities are in erg/s, not logarithms: {level:g} is too small.")
    return np.unique(levels.astype(float))


def _require_age_reached(chunk: Chunk, counted: np.ndarray, age: float) -> None:
    reached = chunk.age[chunk.last_rows]
    too_young = counted & chunk.reached_time_limit & (reached < age * (1 - 1e-9))
    if too_young.any():
        raise InputError(
            f"Binary {chunk.index[chunk.first_rows][too_young][0]} was stopped at an age of "
            f"{reached[too_young][0]:.3g} yr, before the {age:.3g} yr asked for. Raise "
            "max_simulation_time, or ask for less."
        )


def _xray_pieces(
    intervals: Intervals, counted: np.ndarray, first: float, last: float, modes: Sequence[str]
) -> tuple[Intervals, Pieces]:
    """Return the intervals that hold an X-ray binary, and their parts between two ages."""
    start, end = intervals.ends("age")
    if first == last:  # A track that is stopped at this very age ends an instant before it.
        first = last = first - INSTANT
    within = (end > first) & (start < last) & (end > start)
    if modes == ["RLO"]:
        within &= intervals.in_grid
    intervals = intervals[np.flatnonzero(within & counted[intervals.binary])]
    accretor = intervals.at(np.arange(len(intervals)), 0.5)["accretor_state"]
    intervals = intervals[np.flatnonzero(accretor.isin(NS_OR_BH))]
    for interval in np.flatnonzero(~intervals.resolved).tolist():
        remedy = "" if intervals.in_grid[interval] else ", or count only the mode 'RLO'"
        raise intervals.unresolved_error(interval, "make a luminosity function", remedy)
    start, end = intervals.ends("age")
    cuts = (((age - start) / (end - start)).clip(0, 1) for age in (first, last))
    return intervals, Pieces(np.arange(len(intervals)), *cuts)
