"""`census`: how many of anything a galaxy holds, with errors."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from posydon_tracks.analysis.census.events import of_named_events
from posydon_tracks.analysis.census.question import KINDS, Question, Scope
from posydon_tracks.analysis.census.star_formation import (
    read_star_formation,
    windows_by_metallicity,
)
from posydon_tracks.analysis.census.survey import Galaxy, take_census
from posydon_tracks.analysis.census.table import RESULT_COLUMNS
from posydon_tracks.analysis.census.weighting import Weighting, read_weightings
from posydon_tracks.analysis.census.windows import (
    LEAST_YEARS,
    constant_rate,
    listed_times,
    require_years,
)
from posydon_tracks.analysis.chunks import Source
from posydon_tracks.analysis.conditions import Condition, Logic, parse
from posydon_tracks.analysis.rows import Rows
from posydon_tracks.analysis.xray_model import XrayModel, checked_model
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.checks import require_flag, require_known, require_number
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.physics.birth import ALL_STARS
from posydon_tracks.common.weighted_sum import warn_of_few_binaries

logger = logging.getLogger(__name__)

Names = str | Sequence[str]
_DEFAULT_TIME_LIMIT = 13.8e9  # POSYDON's, for a history table, which does not say its own.
_UNITS = {  # Of systems or stars, and of events.
    "burst": ("per Msun", "per yr per Msun"),
    "unit rate": ("per Msun/yr", "per Msun"),
    "galaxy": ("in the galaxy", "per yr"),
}


def census(
    population: Source | Iterable[PathLike],
    *conditions: Condition,
    of: str = "systems",
    age: ArrayLike | None = None,
    star_formation: float | pd.DataFrame | PathLike | None = None,
    by: Names = (),
    bins: Mapping[str, ArrayLike] | None = None,
    per: str = "formed",
    duration: float | None = None,
    before: ArrayLike | None = None,
    groups: Mapping[str, Condition | Sequence[Condition]] | None = None,
    totals: str | Sequence[Names] = (),
    fraction_of: Names = (),
    ratio_to: Mapping[str, Any] | None = None,
    cumulative: str | None = None,
    weight_by: str | None = None,
    columns: Mapping[str, Callable[[Rows], ArrayLike]] | None = None,
    model: XrayModel | None = None,
    binary_fraction: float = ALL_STARS["binary_fraction_const"],
    metallicity: float | None = None,
    weights: pd.Series | None = None,
    within_target: bool = False,
    selection_is_complete: bool = False,
) -> pd.DataFrame:
    """Return how many systems, stars or events meet the conditions, with errors.

    Without `age` or `star_formation`, stars have formed at 1 Msun/yr for as long as the histories
    last. That gives systems and stars per Msun/yr, and events per Msun.

    Parameters
    ----------
    population : path, list of paths or DataFrame
        Population files, plain or importance-sampled, with each metallicity once; or a
        ``history`` table, with `weights`.
    *conditions : str or callable
        All must hold, as in `TimeSeries.time_spent`.
    of : {'systems', 'stars', 'events'}
        For stars, ``star_*`` and ``companion_*`` stand for each star in turn, remnants included.
        For events, ``star_*`` is the star that collapses or overflows, just before it does; they
        also have ``event_type``, ``SN_type``, ``remnant_state`` and ``remnant_mass``.
    age : float, list of floats or list of (float, float), optional
        Years since a burst: a row for each age, or for the mean over each range, per Msun.
        Events need ranges, and come per year.
    star_formation : float, DataFrame or path, optional
        A constant rate in Msun/yr; or a table with the columns ``age_min``, ``age_max`` (years
        before the present) and ``rate``, or ``age`` and ``rate`` for a curve. With a column
        ``metallicity`` (Zsun), each row goes to the nearest population, and all are added up.
    by : str or list of str
        Columns of text or of a few values: a row for each combination that occurs.
    bins : mapping, optional
        The rising edges of each binned column. What lies outside them, or is NaN, is left out.
    per : {'formed', 'simulated'}
        The mass meant: that of all stars, or only that within the ranges of the ini file.
    duration : float, optional
        Count only the stars that formed in the last so many years.
    before : float, list of floats or list of (float, float), optional
        Describe each event by its binary this many years earlier. In a range, it counts with the
        share of the time for which the conditions hold.
    groups : mapping, optional
        Further conditions by name, which may overlap: a row for each, in the column ``group``.
    totals : str or list
        Add rows that sum over a split, or over a tuple of splits. A split is a column of `by` or
        `bins`, ``'group'``, ``'metallicity'``, ``'age'`` or ``'before'``.
    fraction_of : str or list of str
        Also give each row's ``fraction`` of the sum over these splits.
    ratio_to : mapping, optional
        Also give each row's ``ratio`` to the row with these values, such as ``{'group': 'RSG'}``.
        A value within a bin or range stands for it.
    cumulative : str, optional
        A binned column for which each row holds its bin and all above it.
    weight_by : str, optional
        Count each for the value of this column, such as ``'visibility'`` or ``'luminosity'``.
    columns : mapping, optional
        Your own columns for `by`, `bins` and `weight_by`: functions of a mapping of columns.
    model : XrayModel, optional
        For the X-ray columns.
    binary_fraction : float
        That among all stars formed.
    metallicity : float, optional
        Use only this one, in solar units.
    weights : Series, optional
        Systems per Msun, by binary index, in place of the file's and of `per`. They must
        include any sampling weight.
    within_target : bool
        Accept a run that kept the histories of hits only: all that you count are among its hits.
    selection_is_complete : bool
        Accept a file from ``export_selection``: it holds every binary that ever counts.

    Returns
    -------
    DataFrame
        A column for each split, or ``<name>_min`` and ``<name>_max`` for a range; ``number``, its
        ``error``, and the ``low`` and ``high`` end of its 95% interval; the ``effective_binaries``
        that it is worth, and the ``binaries`` that add to it. ``fraction`` and ``ratio`` come with
        ``_error``, ``_low`` and ``_high``, and `totals` with ``is_total``. ``attrs`` has the
        ``unit``, and the shares of the weight on which POSYDON failed (``failed_share``) or
        stopped with a star still alive (``unfollowed_share``).

    Raises
    ------
    InputError
        If the answer depends on histories, ages or phases that the files do not hold.
    """
    require_known(of, KINDS, "kind to count")
    require_flag(within_target, "within_target")
    require_flag(selection_is_complete, "selection_is_complete")
    splits, binned, logic = _names(by, "by"), _bins(bins), _groups(conditions, groups)
    if of == "events":
        named = {name: of_named_events(one, [*splits, *binned]) for name, one in logic.items()}
        logic = {name: named[name] or one for name, one in logic.items()}
        if None in named.values():  # Events of all types would add up to nothing useful.
            splits = ["event_type", *splits]
    elif before is not None:
        raise InputError("`before` is a time before an event, so it needs of='events'.")
    if cumulative is not None:
        require_known(cumulative, binned or ["(there are no bins)"], "binned column")
    for name in {*splits} & {*RESULT_COLUMNS}:
        raise InputError(f"The result has a column {name!r} of its own. Choose another name.")
    question = Question(
        of=of,
        groups=logic,
        before=None if before is None else listed_times(before, "before"),
        by=[name for name in splits if name != "metallicity"],
        bins=binned,
        cumulative=cumulative,
        weight_by=None if weight_by is None else _names([weight_by], "weight_by")[0],
        columns=_mapping(columns, "columns", "names to functions", callable),
        totals=[frozenset(), *(frozenset(_names(one, "totals")) for one in _listed(totals))],
        fraction_of=frozenset(_names(fraction_of, "fraction_of")),
        ratio_to=_mapping(ratio_to, "ratio_to", "splits to one value each", np.isscalar),
        model=checked_model(model),
        scope=Scope(within_target, selection_is_complete),
    )
    if isinstance(star_formation, str) and star_formation == "constant":
        star_formation = None
    formed = _formation(age, star_formation, duration, of, "metallicity" in splits)
    galaxy = formed(
        read_weightings(population, question.scope, per, binary_fraction, metallicity, weights)
    )
    table = take_census(galaxy, question)
    kind = "burst" if age is not None else "unit rate" if star_formation is None else "galaxy"
    table.attrs["unit"] = _UNITS[kind][of == "events"]
    if per == "simulated" and weights is None:
        table.attrs["unit"] += " simulated" if "Msun" in table.attrs["unit"] else ""
    _warn(table)
    return table


def _formation(
    age: Any, star_formation: Any, duration: float | None, of: str, by_metallicity: bool
) -> Callable[[list[Weighting]], Galaxy]:
    """Check when the stars formed, and return what makes a galaxy of populations formed so."""
    last = np.inf if duration is None else require_years(duration, "The duration")
    ranges = listed = None
    if age is not None:
        if star_formation is not None or duration is not None:
            raise InputError("Give an age since a burst, or star formation, not both.")
        listed = listed_times(age, "age")
        if listed.end.any():
            require_years(listed.end.max(), "An age")
        if of == "events" and listed.are_instants:
            raise InputError(
                "An event takes no time, so none happens at an exact age. Give ranges, such as "
                "age=[(1e7, 2e7)], or bin the column age."
            )
    elif isinstance(star_formation, pd.DataFrame | str | os.PathLike):
        ranges = read_star_formation(star_formation)
        if ranges["start"].min() >= last:
            raise InputError(f"The table forms no stars in the last {last:.3g} yr.")
    elif star_formation is not None:
        require_number(star_formation, "star_formation, in Msun/yr,", above=0)
        if star_formation >= LEAST_YEARS:
            raise InputError("star_formation is a rate in Msun/yr. Years go in `duration`.")

    def galaxy(populations: list[Weighting]) -> Galaxy:
        separate = by_metallicity or len(populations) > 1
        if listed is not None:
            return Galaxy(populations, [listed] * len(populations), True, separate)
        if ranges is None:
            limit = min(one.time_limit for one in populations)
            years = duration or (limit if limit < np.inf else _DEFAULT_TIME_LIMIT)
            ages = [constant_rate(star_formation or 1.0, years)] * len(populations)
            return Galaxy(populations, ages, False, separate, is_open_ended=duration is None)
        ages = windows_by_metallicity(ranges, [one.metallicity for one in populations])
        separate = by_metallicity if "metallicity" in ranges else separate
        return Galaxy(populations, [one.until(last) for one in ages], False, separate)

    return galaxy


def _listed(given: Any) -> list:
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def _names(given: Any, argument: str) -> list[str]:
    names = _listed(given)
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"{argument} takes names of columns, not {given!r:.80}.")
    return names


def _mapping(given: Any, argument: str, what: str, accepts: Callable[[Any], bool]) -> dict:
    if given is None:
        return {}
    if isinstance(given, Mapping) and all(isinstance(k, str) and accepts(given[k]) for k in given):
        return dict(given)
    raise InputError(f"{argument} takes a dict from {what}, not {given!r:.80}.")


def _bins(bins: Any) -> dict[str, Floats]:
    checked = {}
    for name, given in _mapping(bins, "bins", "columns to lists of edges", np.iterable).items():
        edges = pd.Series(list(given))
        if len(edges) < 2 or edges.dtype.kind not in "iuf" or not (edges.diff()[1:] > 0).all():
            raise InputError(f"The edges of {name} must be two or more rising numbers.")
        checked[name] = edges.to_numpy(float)
    return checked


def _groups(conditions: Sequence[Condition], groups: Any) -> dict[str | None, Logic]:
    named = _mapping(groups, "groups", "names to conditions", lambda _: True)
    each: dict[str | None, Any] = {**named} or {None: []}
    return {name: parse([*conditions, *_listed(own)]) for name, own in each.items()}


def _warn(table: pd.DataFrame) -> None:
    if share := table.attrs["unfollowed_share"]:
        logger.warning(
            "Binaries with %.1f%% of the weight end while a star is alive, as after overflow at "
            "birth; they count until then.",
            100 * share,
        )
    if not table["number"].any():
        logger.warning("Nothing was counted%s.", ": `high` is the limit" if len(table) else "")
    warn_of_few_binaries(table["effective_binaries"])
