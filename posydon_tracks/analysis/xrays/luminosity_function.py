"""The cumulative X-ray luminosity function of a population, weighted by duration."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from posydon_tracks.analysis.census.cells import TOTAL
from posydon_tracks.analysis.census.question import ALL, Question, Scope
from posydon_tracks.analysis.census.survey import Galaxy, take_census
from posydon_tracks.analysis.census.weighting import read_weightings
from posydon_tracks.analysis.census.windows import (
    Windows,
    constant_rate,
    listed_times,
    require_years,
)
from posydon_tracks.analysis.chunks import Chunk, Source
from posydon_tracks.analysis.conditions import parse
from posydon_tracks.analysis.intervals import Intervals
from posydon_tracks.analysis.rows import Rows
from posydon_tracks.analysis.xray_model import MODES, XrayModel, checked_model
from posydon_tracks.common.arrays import Floats, Mask
from posydon_tracks.common.checks import require_known, require_number
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.birth import ALL_STARS
from posydon_tracks.common.physics.columns import DEPLETED
from posydon_tracks.common.physics.constants import DONOR_MASS_EDGES
from posydon_tracks.common.physics.states import NS_OR_BH
from posydon_tracks.common.populations.contents import Contents
from posydon_tracks.common.weighted_sum import ERRORS_TO_HIGH_END, FEWEST_EFFECTIVE

logger = logging.getLogger(__name__)

DEFAULT_DURATION = 1e8
# Each decade is exact, so that `table.loc[1e39]` finds it.
DEFAULT_LUMINOSITIES = np.array(
    [float(10 ** (k // 10)) * 10 ** (k % 10 / 10) for k in range(350, 421)]
)
MAX_LUMINOSITIES = 2000
SPLITS = {
    "accretor": NS_OR_BH,
    "donor": ("LMXB", "IMXB", "HMXB"),
    "surface": ("H_rich", "He_rich"),
    "mode": MODES,
}
_PARTS = ("error", "low", "high", "effective_binaries")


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
    ages, levels = _ages(duration, age), _levels(luminosities)
    modes = [modes] if isinstance(modes, str) else list(modes)
    for mode in modes or [""]:
        require_known(mode, MODES, "mode")
    question = _question(checked_model(model), modes, levels, selection_is_complete)
    found = read_weightings(
        population, question.scope, per, binary_fraction, metallicity, weights, just_one=True
    )
    counts = take_census(Galaxy(found, [ages]), question)

    total = counts[(counts[list(SPLITS)] == ALL).all(axis="columns")]
    columns = _columns("total", total, total)
    for split, names in SPLITS.items():
        for name in (name for name in names if name in modes or split != "mode"):
            columns |= _columns(name, counts[counts[split] == name], total)
    columns["binaries"] = total["binaries"].to_numpy()
    table = pd.DataFrame(columns, index=pd.Index(levels, name="luminosity"))
    table.attrs["unit"] = "per Msun/yr" if age is None else "per Msun"
    table.attrs["failed_share"] = counts.attrs["failed_share"]
    _warn_of_few_binaries(table)
    return table


@dataclass(frozen=True)
class _XrayBinaries(Scope):
    """A run may have dropped other histories, and other phases need no rows."""

    only_overflow: bool = False

    def require_answerable(self, contents: Contents) -> None:
        contents.require_xray_binaries(self.selection_is_complete)

    def possible_binaries(self, contents: Contents) -> Mask:
        return contents.oneline["orbital_period_i"].notna().to_numpy()

    def rows_that_matter(self, chunk: Chunk) -> Mask:
        is_xrb = chunk["accretor_state"].isin(NS_OR_BH)
        rows = np.arange(len(is_xrb))
        last_xrb = np.maximum.reduceat(np.where(is_xrb, rows, -np.inf), chunk.first_rows)
        return rows <= last_xrb[chunk.binary] + 1

    def select(self, intervals: Intervals) -> Intervals:
        if self.only_overflow:
            intervals = intervals[np.flatnonzero(intervals.in_grid)]
        accretor = intervals.at(np.arange(len(intervals)), 0.5)["accretor_state"]
        intervals = intervals[np.flatnonzero(accretor.isin(NS_OR_BH))]
        for interval in np.flatnonzero(~intervals.resolved).tolist():
            remedy = "" if intervals.in_grid[interval] else ", or count only the mode 'RLO'"
            raise intervals.unresolved_error(interval, "make a luminosity function", remedy)
        return intervals


def _question(model: XrayModel, modes: list[str], levels: Floats, is_complete: bool) -> Question:
    """Ask for the number above each level: the total, and each split's parts by themselves."""

    def named(split: str, codes: np.ndarray) -> pd.Categorical:
        return pd.Categorical.from_codes(codes.astype(np.int8), SPLITS[split])

    def share_seen(rows: Rows) -> Floats:
        seen = rows["visibility"] * rows["mode"].isin(modes)
        return np.where(np.isfinite(rows["luminosity"]), seen, np.nan)

    columns = {
        "accretor": lambda rows: rows["accretor_state"],
        "donor": lambda rows: named("donor", np.digitize(rows["donor_mass"], DONOR_MASS_EDGES)),
        "surface": lambda rows: named("surface", rows["donor_surface_h1"] <= DEPLETED),
        "X-ray emission": share_seen,
    }
    everything = frozenset(SPLITS)
    return Question(
        groups={None: parse([])},
        by=list(SPLITS),
        bins={"luminosity": np.r_[levels, np.inf]},
        cumulative="luminosity",
        weight_by="X-ray emission",
        largest_weight=1.0,
        columns=columns,
        totals=[everything, *(everything - {split} for split in SPLITS)],
        labels=[
            tuple(name if other == split else TOTAL for other in SPLITS)
            for split, names in SPLITS.items()
            for name in names
        ],
        model=model,
        scope=_XrayBinaries(selection_is_complete=is_complete, only_overflow=modes == ["RLO"]),
    )


def _columns(name: str, counts: pd.DataFrame, total: pd.DataFrame) -> dict[str, Floats]:
    """Lower an empty count's limit to that of a fainter one, or of the total, that holds it."""

    def limit(table: pd.DataFrame) -> Floats:
        last_seen = np.where(table["number"] == 0, 0, np.arange(len(table)))
        return table["high"].to_numpy()[np.maximum.accumulate(last_seen)]

    is_empty = counts["number"] == 0
    high = np.minimum(counts["high"], np.minimum(limit(counts), limit(total)))
    counts = counts.assign(
        high=counts["high"].mask(is_empty, high),
        error=counts["error"].mask(is_empty, high / ERRORS_TO_HIGH_END),
    )
    parts = {f"{name}_{part}": counts[part].to_numpy() for part in _PARTS}
    return {name: counts["number"].to_numpy(), **parts}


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


def _ages(duration: float | None, age: float | tuple[float, float] | None) -> Windows:
    if age is None:
        duration = DEFAULT_DURATION if duration is None else duration
        return constant_rate(1.0, require_years(duration, "The duration"))
    if duration is not None:
        raise InputError("Give a duration of star formation or an age, not both.")
    ages = np.atleast_1d(age).tolist()
    for value in ages[-1:] + [value for value in ages if value != 0]:
        require_years(value, "An age")
    if len(ages) not in (1, 2) or ages[0] > ages[-1]:
        raise InputError(f"The age is one number or a rising pair, not {age!r}.")
    return listed_times(ages[0] if ages[0] == ages[-1] else [ages], "age")


def _levels(luminosities: ArrayLike) -> Floats:
    levels = np.atleast_1d(luminosities)
    if levels.ndim != 1 or not 1 <= len(levels) <= MAX_LUMINOSITIES:
        raise InputError(f"Give a list of 1 to {MAX_LUMINOSITIES} luminosities.")
    for level in levels.tolist():
        require_number(level, "A luminosity", above=0)
        if level < 100:
            raise InputError(f"Luminosities are in erg/s, not logarithms: {level:g} is too small.")
    return np.unique(levels.astype(float))
