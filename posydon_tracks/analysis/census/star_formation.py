"""A galaxy's table of star formation against time and metallicity."""

import logging
import os
from collections.abc import Sequence

import numpy as np
import pandas as pd

from posydon_tracks.analysis.census.windows import Windows, require_years
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.text_tables import read_text_table

logger = logging.getLogger(__name__)

# POSYDON's own metallicities are up to 1 dex apart, so none between them is further from one.
_FURTHEST_DEX = 0.5
_ROUNDING = 1e-9
_COLUMNS = ("age", "age_min", "age_max", "rate", "metallicity")
_LAYOUT = (
    "It needs the columns age_min, age_max and rate, or age and rate for a curve; metallicity is "
    "optional. Ages are in years before the present, rates in Msun/yr, metallicities in Zsun. "
    "In a file, the names stand on the first line that has no # before it."
)


def read_star_formation(source: pd.DataFrame | PathLike) -> pd.DataFrame:
    """Return the table as ranges with the fields of `Windows`, and any ``metallicity``."""
    what = "The star-formation table"
    if isinstance(source, str | os.PathLike):
        cells, what = read_text_table(source), str(source)
        source = cells.iloc[1:].set_axis(list(cells.iloc[0]), axis="columns")
    table = _numbers(source, what)
    ranges = _from_curves(table, what) if "age" in table else _from_bins(table, what)
    ranges = ranges[ranges["start_rate"] + ranges["end_rate"] > 0]
    if ranges.empty:
        raise InputError(f"{what} forms no stars.")
    require_years(ranges["end"].max(), f"{what}'s oldest age")
    return ranges


def windows_by_metallicity(ranges: pd.DataFrame, simulated: Sequence[float]) -> list[Windows]:
    """Give each range to the nearest of the `simulated` metallicities; without one, to all."""
    if "metallicity" not in ranges:
        return [_windows(ranges)] * len(simulated)
    distance = np.abs(np.log10(ranges["metallicity"].to_numpy()[:, np.newaxis] / simulated))
    for metallicity in ranges["metallicity"][~(distance.min(axis=1) <= _FURTHEST_DEX + _ROUNDING)]:
        raise InputError(
            f"Stars form at {metallicity:g} Zsun, over {_FURTHEST_DEX} dex from the populations' "
            f"{', '.join(f'{one:g}' for one in simulated)} Zsun. Add a population, or write one "
            "of theirs in the table. Metallicities are in solar units."
        )
    shares = [ranges[distance.argmin(axis=1) == number] for number in range(len(simulated))]
    for metallicity, share in zip(simulated, shares, strict=True):
        if not np.allclose(share["metallicity"], metallicity):
            message = "The population at %g Zsun stands for stars of %.3g to %.3g Zsun."
            logger.warning(message, metallicity, *share["metallicity"].agg(["min", "max"]))
    return [_windows(share) for share in shares]


def _windows(ranges: pd.DataFrame) -> Windows:
    start, end, start_rate, end_rate = ranges[["start", "end", "start_rate", "end_rate"]].T.values
    return Windows(start, end, start_rate, end_rate, np.zeros(len(ranges), np.intp))


def _numbers(given: pd.DataFrame, what: str) -> pd.DataFrame:
    """Return the columns that are used, as numbers."""
    names = pd.Index(["_".join(str(name).casefold().split()) for name in given.columns], object)
    names = names.where(names != "sfr", "rate")
    used = sorted(name for name in names if name in _COLUMNS and name != "metallicity")
    if used not in (["age", "rate"], ["age_max", "age_min", "rate"]) or (
        names[names.isin(_COLUMNS)].has_duplicates
    ):
        raise InputError(f"{what} has the columns {list(given.columns)!r:.200}. {_LAYOUT}")
    if unused := [name for name in names if name and name not in _COLUMNS]:
        logger.warning("%s has columns that are not used: %s.", what, ", ".join(unused))
    table = {}
    for position in np.flatnonzero(names.isin(_COLUMNS)):
        name, cells = names[position], given.iloc[:, position]
        values: Floats = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
        least = "above 0" if name == "metallicity" else "of 0 or more"
        valid = np.isfinite(values) & (values > 0 if name == "metallicity" else values >= 0)
        for row in np.flatnonzero(~valid):
            raise InputError(
                f"{what} has {cells.iloc[row]!r:.40} as the {name} of row {row + 1}. It must be a "
                f"number {least}, with a decimal point, and no logarithm."
            )
        table[name] = values
    return pd.DataFrame(table)


def _from_bins(table: pd.DataFrame, what: str) -> pd.DataFrame:
    ranges = table.rename(columns={"age_min": "start", "age_max": "end", "rate": "start_rate"})
    for row in np.flatnonzero(ranges["end"] <= ranges["start"]):
        raise InputError(f"{what} has an age_max that is not above age_min, in row {row + 1}.")
    ordered = ranges.sort_values("start", kind="stable")
    same = ordered.groupby(ordered.get("metallicity", np.zeros(len(ordered))))
    for row in ordered.index[ordered["start"] < same["end"].shift() * (1 - _ROUNDING)]:
        raise InputError(
            f"{what} gives two rates for one time and metallicity: row {row + 1} overlaps another."
        )
    return ranges.assign(end_rate=ranges["start_rate"])


def _from_curves(table: pd.DataFrame, what: str) -> pd.DataFrame:
    """Join the points of one curve, or of one for each metallicity, by straight lines."""
    table = table.sort_values("age", kind="stable")
    curves = [table]
    if not table["age"].is_unique and "metallicity" in table:
        curves = [curve for _, curve in table.groupby("metallicity")]
    ages = table["age"].unique()
    if len(ages) < 2 or not all(np.array_equal(curve["age"], ages) for curve in curves):
        raise InputError(
            f"{what} is a curve, so it needs two ages or more: each of them once, or once for "
            "every metallicity. For steps, use the columns age_min and age_max."
        )
    parts = []
    for curve in curves:
        young, old = curve.iloc[:-1].reset_index(), curve.iloc[1:].reset_index()
        part = {"start": young["age"], "end": old["age"]}
        part |= {"start_rate": young["rate"], "end_rate": old["rate"]}
        if "metallicity" in table:
            part["metallicity"] = np.sqrt(young["metallicity"] * old["metallicity"])
        parts.append(pd.DataFrame(part))
    if ages[0] > 0:
        logger.warning("%s starts at an age of %.3g yr; no stars form since then.", what, ages[0])
    return pd.concat(parts, ignore_index=True)
