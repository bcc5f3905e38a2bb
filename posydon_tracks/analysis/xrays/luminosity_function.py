"""The cumulative X-ray luminosity function of a population, weighted by duration."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from posydon_tracks.analysis.chunks import Chunk, Source, read_chunks
from posydon_tracks.analysis.intervals import INSTANT, Intervals, Pieces
from posydon_tracks.analysis.xrays.emission import MODES, XrayModel, checked_model
from posydon_tracks.analysis.xrays.lifetimes import GROUPS, above_levels
from posydon_tracks.analysis.xrays.weighting import file_weighting, table_weighting
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.checks import require_known, require_number
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.birth import ALL_STARS
from posydon_tracks.common.physics.states import FAILED_STATE, NS_OR_BH
from posydon_tracks.common.weighted_sum import (
    ERRORS_TO_HIGH_END,
    FEWEST_EFFECTIVE,
    Estimate,
    WeightedSums,
)

logger = logging.getLogger(__name__)

DEFAULT_DURATION = 1e8
# Each decade is exact, so that `table.loc[1e39]` finds it.
DEFAULT_LUMINOSITIES = np.array(
    [float(10 ** (k // 10)) * 10 ** (k % 10 / 10) for k in range(350, 421)]
)
MAX_LUMINOSITIES = 2000
_LEAST_YEARS = 2e4  # The age of the universe in Myr is less.


def luminosity_function(
    population: Source,
    *,
    duration: float | None = None,
    age: float | tuple[float, float] | None = None,
    model: XrayModel | None = None,
    modes: Sequence[str] = MODES,
    luminosities: ArrayLike = DEFAULT_LUMINOSITIES,
    per: str = "formed",
    binary_fraction: float = ALL_STARS["binary_fraction_const"],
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
        each with an ``_error``, the ``_low`` and ``_high`` end of its 95% interval, and the
        ``_effective_binaries`` that it rests on; and ``binaries``, the number that contribute at
        all. ``attrs`` has the ``unit`` and the ``failed_share`` of the weight.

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
        weighting = table_weighting(weights)
    else:
        weighting = file_weighting(
            population, per, binary_fraction, metallicity, weights, selection_is_complete
        )
    weighting.require_ages(first, last)

    sums = WeightedSums((len(GROUPS), len(levels)))
    binaries = np.zeros(len(levels), dtype=np.int64)
    failed_weight = all_weight = histories = 0
    for chunk in read_chunks(population):
        weight = weighting.weights_of(chunk)
        histories += len(weight)
        all_weight += weight.sum()
        failed_weight += weight[chunk.any_row(chunk["state"] == FAILED_STATE)].sum()
        counted = (weight > 0) & ~chunk.is_partial
        _require_time_order(chunk, counted)
        if weighting.birth_span is None:
            _require_age_reached(chunk, counted, last)
        intervals, pieces = _xray_pieces(Intervals(chunk), counted, first, last, modes)
        for owners, amounts in above_levels(
            intervals, pieces, weighting.time_weight(first, last), model, modes, levels
        ):
            sums.add(weight[owners], amounts.swapaxes(0, 1))
            binaries += (amounts[0] > 0).sum(axis=0)

    if histories < len(weighting.weights) and not selection_is_complete:
        raise InputError(
            f"There is a history of only {histories:,} of the {len(weighting.weights):,} binaries. "
            "If the others never were X-ray binaries, say selection_is_complete."
        )

    scale = 1 / (last - first) if age is not None and last > first else 1.0
    found = sums.estimate(weighting.unseen_weight, amount_if_empty=last - first or 1.0).scaled(
        scale
    )
    columns = {**_columns(_with_cumulative_limits(found), modes), "binaries": binaries}
    table = pd.DataFrame(columns, index=pd.Index(levels, name="luminosity"))
    table.attrs["unit"] = "per Msun/yr" if age is None else "per Msun"
    table.attrs["failed_share"] = float(failed_weight / all_weight) if failed_weight else 0.0
    if failed_weight:
        message = "Binaries that failed hold %.1f%% of the weight; they count until they failed."
        logger.warning(message, 100 * table.attrs["failed_share"])
    _warn_of_few_binaries(table)
    return table


def _with_cumulative_limits(found: Estimate) -> Estimate:
    """Lower the limit of an empty bin to that of a fainter bin, or of the total, that holds it."""
    is_empty = found.value == 0
    last_seen = np.maximum.accumulate(np.where(is_empty, 0, np.arange(is_empty.shape[1])), axis=1)
    fainter = np.take_along_axis(found.high, last_seen, axis=1)
    high = np.where(is_empty, np.minimum(found.high, np.minimum(fainter, fainter[0])), found.high)
    return replace(
        found, high=high, error=np.where(is_empty, high / ERRORS_TO_HIGH_END, found.error)
    )


def _columns(found: Estimate, modes: Sequence[str]) -> dict[str, Floats]:
    fields = {
        "": found.value,
        "_error": found.error,
        "_low": found.low,
        "_high": found.high,
        "_effective_binaries": found.effective_binaries,
    }
    return {
        name + suffix: values[group]
        for group, name in enumerate(GROUPS)
        if name in modes or name not in MODES
        for suffix, values in fields.items()
    }


def _warn_of_few_binaries(table: pd.DataFrame) -> None:
    effective = table["total_effective_binaries"][table["total"] > 0]
    few = effective[effective < FEWEST_EFFECTIVE]
    if effective.empty:
        logger.warning("No binary shines that brightly at these ages: total_high is the limit.")
    elif len(few):
        logger.warning(
            "%d of the %d counts, from %.2g to %.2g erg/s, are worth only %.1f to %.1f binaries of "
            "equal weight. Quote total_low and total_high, or draw more.",
            *(len(few), len(effective), few.index[0], few.index[-1], few.min(), few.max()),
        )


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


def _require_time_order(chunk: Chunk, counted: np.ndarray) -> None:
    """Refuse a wrong time that the length or the age of an X-ray phase depends on."""
    if not chunk.out_of_order.any():
        return
    is_xrb = chunk["accretor_state"].isin(NS_OR_BH)
    rows = np.arange(len(is_xrb))
    last_xrb = np.maximum.reduceat(np.where(is_xrb, rows, -np.inf), chunk.first_rows)
    matters = (counted[chunk.binary]) & (rows <= last_xrb[chunk.binary] + 1)
    chunk.require_time_order("give it a weight of 0 in `weights`", matters)


def _require_age_reached(chunk: Chunk, counted: np.ndarray, age: float) -> None:
    reached = chunk["age"][chunk.last_rows]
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
