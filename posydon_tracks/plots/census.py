"""A census: curves with their 95% bands, a map of two binned columns, or labelled intervals."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize

from posydon_tracks.common.checks import require_known
from posydon_tracks.common.errors import InputError
from posydon_tracks.plots.style import (
    BAND_OPACITY,
    COLOURS,
    DASHES,
    HEADROOM,
    axes,
    label,
    plain_ticks,
    shade_scatter,
    with_unit,
)

_TIMES = {"age": "Age [Myr]", "delay_time": "Delay time [Myr]"}
_MOST_CURVES = 28  # Each then has a colour and dashes of its own.
_DECADES_SHOWN = 6
_FEW_BINARIES = 10  # A count from fewer is uncertain by over a factor of 2 between its two ends.
_WIDE = 30  # An axis that spans a larger factor is logarithmic.


def plot_census(table: pd.DataFrame, ax: Axes | None = None, y: str = "number") -> Axes:
    """Draw the result of `census`, or some of its rows.

    One range or age gives a curve with its 95% band for each value of the other splits, and
    triangles for the upper limits of a curve that is empty throughout. A number's darker band is
    one standard deviation of the binaries that were drawn. Two binned columns give a map, with
    dots on cells worth fewer than 10 binaries. Labels alone give points with intervals.

    Parameters
    ----------
    table : DataFrame
    ax : Axes, optional
    y : {'number', 'fraction', 'ratio'}
        What to draw.
    """
    require_known(y, [name for name in ("number", "fraction", "ratio") if name in table], "y")
    names = list(table.columns[: table.columns.get_loc("number")].drop("is_total", "ignore"))
    ranges = [name[:-4] for name in names if name.endswith("_min") and f"{name[:-4]}_max" in names]
    along = [name for name in ("age", "before") if name in names] + ranges
    labels = [name for name in names if name not in along and name[:-4] not in ranges]
    table = _without_totals_along(table, along)
    if table.empty:
        raise InputError("The census has no rows to draw.")
    varying = [name for name in along if table[_first(table, name)].nunique() > 1]
    if y != "number":  # Leave out the rows that are compared with themselves.
        table = table[table[f"{y}_error"] != 0]
    ends = ["low", "high"] if y == "number" else [f"{y}_low", f"{y}_high"]
    title = with_unit(y.capitalize(), table.attrs.get("unit") if y == "number" else None)
    ax = axes(ax)
    if len(varying) >= 2 and set(varying[-2:]) <= set(ranges) and varying[-2] not in _TIMES:
        _draw_map(ax, table, varying[-2], varying[-1], y, title)
    elif varying:
        others = [*labels, *(_first(table, name) for name in varying[:-1])]
        _draw_curves(ax, table, varying[-1], others, [y, *ends])
        ax.set_ylabel(title)
    else:
        _draw_points(ax, table, labels, [y, *ends])
        ax.set_xlabel(title)
    return ax


def _first(table: pd.DataFrame, name: str) -> str:
    """Return the column of an age, or of the start of a range."""
    return name if name in table else f"{name}_min"


def _without_totals_along(table: pd.DataFrame, along: Sequence[str]) -> pd.DataFrame:
    """Leave out the totals that have no place on an axis."""
    for name in along if "is_total" in table else ():
        start, end = table[_first(table, name)], table.get(f"{name}_max")
        is_whole = start.isna() if end is None else (start == start.min()) & (end == end.max())
        if end is not None and end.nunique() == 1:  # A cumulative count starts with its total.
            table = table.drop_duplicates(table.columns[: table.columns.get_loc("is_total")])
        elif not is_whole.all():
            table = table[~(is_whole & table["is_total"])]
    return table


def _dress(ax: Axes, side: str, name: str, places: np.ndarray) -> None:
    """Label an axis, and make it logarithmic if its places are spread evenly in the logarithm."""
    places = np.unique(places[np.isfinite(places)])
    text = _TIMES.get(name) or ("Time before the event [yr]" if name == "before" else label(name))
    ax.set(**{f"{side}label": text})
    if len(places) > 2 and places[0] > 0:
        steps, ratios = np.diff(places), np.diff(np.log(places))
        if ratios.std() / ratios.mean() < steps.std() / steps.mean():
            ax.set(**{f"{side}scale": "log"})
            plain_ticks(getattr(ax, f"{side}axis"))
    if name.endswith("log_Teff") and side == "x":
        ax.xaxis.set_inverted(True)


def _places(table: pd.DataFrame, name: str) -> np.ndarray:
    """Return the start and the end of each row, in the unit of the axis."""
    ends = [_first(table, name), name if name in table else f"{name}_max"]
    return table[ends].to_numpy(float) / (1e6 if name in _TIMES else 1)


def _name(keys: Sequence[str], values: Sequence[Any]) -> str:
    def word(key: str, value: Any) -> str:
        if isinstance(value, str):
            return value.replace("_", " ")
        if key == "metallicity":
            return "all" if np.isnan(value) else rf"{value:g} Z$_\odot$"
        return f"{key.replace('_min', ' from').replace('_', ' ')} {value:.3g}"

    return ", ".join(map(word, keys, values))


def _draw_curves(ax: Axes, table: pd.DataFrame, x: str, keys: list[str], ys: list[str]) -> None:
    curves = list(table.groupby(keys, sort=False, dropna=False)) if keys else [((), table)]
    if len(curves) > _MOST_CURVES:
        raise InputError(f"That would be {len(curves)} curves. Select fewer rows of the census.")
    # All the rows of a cumulative count end at one edge, and each is drawn at its start.
    is_points = x in table or table[f"{x}_max"].nunique() == 1
    for (values, curve), colour, dashes in zip(curves, cycle(COLOURS), cycle(DASHES)):
        curve = curve.sort_values(_first(curve, x))
        places = _places(curve, x)[:, : 1 if is_points else 2]
        value, low, high = np.repeat(curve[ys].to_numpy().T, places.shape[1], axis=1)
        places, seen, name = places.ravel(), value > 0, _name(keys, values)
        if ys[0] == "fraction":
            seen = ~np.isnan(value)
        if not seen.any():
            ax.plot(places, high, "v", color=colour, label=f"{name} (upper limit)".strip())
            continue
        ax.fill_between(places, low, high, seen, color=colour, alpha=BAND_OPACITY, linewidth=0)
        if ys[0] == "number":
            effective = np.repeat(curve["effective_binaries"].to_numpy(), len(places) // len(curve))
            shade_scatter(ax, places, value, low, effective, colour)
        ax.plot(places, np.where(seen, value, np.nan), dashes, color=colour, label=name or None)
        alone = seen & ~np.r_[False, seen[:-1]] & ~np.r_[seen[1:], False]
        arms = [(value - low)[alone], (high - value)[alone]]
        ax.errorbar(places[alone], value[alone], np.clip(arms, 0, None), fmt=".", color=colour)
    ax.margins(x=0)
    if not is_points and np.isfinite(edges := _places(table, x)).all():
        ax.set_xlim(edges.min(), edges.max())
    _dress(ax, "x", x, _places(table, x).ravel())
    _scale_counts(ax, "y", table, ys)
    if ax.get_legend_handles_labels()[1]:
        ax.legend(frameon=False, fontsize="small")


def _scale_counts(ax: Axes, side: Literal["x", "y"], table: pd.DataFrame, ys: list[str]) -> None:
    """Show all values, though a few very wide intervals may then be cut."""
    seen = table[table[ys[0]] > 0]
    if ys[0] == "fraction" or seen.empty:
        ax.set(**{f"{side}lim": (0, 1 if ys[0] == "fraction" else None)})
        return
    value, _, high = (seen[name] for name in ys)
    least, most = value.min(), value.max()
    if max(most, high.median()) > _WIDE * least:
        limits = max(least / 3, most / 10**_DECADES_SHOWN), min(2 * high.max(), HEADROOM * most)
        ax.set(**{f"{side}scale": "log", f"{side}lim": limits})
    else:
        ax.set(**{f"{side}lim": (0, min(1.05 * high.max(), 3 * most))})
        ax.ticklabel_format(axis=side, scilimits=(-2, 4), useMathText=True)


def _draw_points(ax: Axes, table: pd.DataFrame, keys: list[str], ys: list[str]) -> None:
    table = table.sort_values(ys[0], kind="stable")
    value, low, high = table[ys].to_numpy().T
    place, seen = np.arange(len(table)), value > 0
    arms = np.clip([(value - low)[seen], (high - value)[seen]], 0, None)
    ax.errorbar(value[seen], place[seen], xerr=arms, fmt="o", color=COLOURS[0])
    ax.plot(high[~seen], place[~seen], "<", color=COLOURS[0])
    ax.set_yticks(place, [_name(keys, row) for row in table[keys].to_numpy()], fontsize="small")
    ax.set_ylim(-0.5, len(table) - 0.5)
    _scale_counts(ax, "x", table, ys)


def _draw_map(ax: Axes, table: pd.DataFrame, x: str, y: str, value: str, title: str) -> None:
    if table.duplicated([f"{x}_min", f"{y}_min"]).any():
        raise InputError(
            f"A map of {x} and {y} shows one row per cell. Select one age and one value of each "
            "other split, as in table[table['age'] == 4e6]."
        )
    edges = [np.unique(_places(table, name)) for name in (x, y)]
    if not all(np.isfinite(one).all() for one in edges):
        raise InputError("A map cannot show a bin that reaches to infinity. Leave its rows out.")
    column, row = (
        np.searchsorted(one, _places(table, n)[:, 0]) for one, n in zip(edges, (x, y), strict=True)
    )
    cells = np.full((len(edges[1]) - 1, len(edges[0]) - 1), np.nan)
    cells[row, column] = table[value].where(table[value] > 0)
    most = np.nanmax(cells, initial=0) or 1.0
    least = max(np.nanmin(cells, initial=most), most / 10**_DECADES_SHOWN)
    norm = LogNorm(least, most) if most > _WIDE * least else Normalize(0, most)
    mesh = ax.pcolormesh(*edges, cells, norm=norm, cmap=colormaps["YlGnBu"], rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label=title)
    few = table[(table[value] > 0) & (table["effective_binaries"] < _FEW_BINARIES)]
    if len(few):
        centres = (_places(few, name).mean(axis=1) for name in (x, y))
        text = f"Fewer than {_FEW_BINARIES} effective binaries"
        ax.plot(*centres, ".", color=COLOURS[1], markersize=2, label=text)
        ax.legend(frameon=False, fontsize="small", loc="lower left", bbox_to_anchor=(0, 1))
    for side, name, places in zip("xy", (x, y), edges, strict=True):
        _dress(ax, side, name, places)
