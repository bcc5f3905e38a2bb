"""Pictures of cosmic rates, with their 95% intervals."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from posydon_sampling.cosmic_rates import PER_VOLUME, PER_YEAR, SHARE
from posydon_tracks.common.checks import require_whole
from posydon_tracks.common.errors import InputError
from posydon_tracks.plots import style

# The symbol of each column, and the unit of its inverse.
_SYMBOLS = {
    "z": ("Redshift", "z", ""),
    "chirp_mass": (r"Chirp mass [M$_\odot$]", r"\mathcal{M}", r"M$_\odot^{-1}$"),
    "chi_eff": (r"$\chi_\mathrm{eff}$", r"\chi_\mathrm{eff}", ""),
}
_RATES = {PER_VOLUME: (r"\mathcal{R}", "Gpc$^{-3}$ yr$^{-1}$"), PER_YEAR: (r"\dot{N}", "yr$^{-1}$")}
_HIGHEST_REDSHIFT = 10  # POSYDON's last shell goes on to 100.
_DECADES_SHOWN = 4


def plot_rates(
    table: pd.DataFrame, ax: Axes | None = None, label: str = "All", most_parts: int = 6
) -> Axes:
    """Draw a table of `rate_density` or `rate_histogram`, with bands for its 95% intervals.

    The light band is the interval, which allows for a channel that no draw has hit; in an empty
    bin it shows the upper limit. The dark band is one standard deviation of the binaries that were
    drawn, and shares have none. A histogram is divided by the widths of its bins. To see the parts
    beside their total, draw both tables on one `ax`.

    Parameters
    ----------
    table : DataFrame
    ax : Axes, optional
    label : str
        Names the curve of a table that is not split.
    most_parts : int
        Of a table that is split, draw only this many parts, the largest.
    """
    if not isinstance(table, pd.DataFrame) or not {"unit", "column", "by"} <= table.attrs.keys():
        raise InputError("Pass the table of rate_density or rate_histogram.")
    unit, column, by = (table.attrs[key] for key in ("unit", "column", "by"))
    most_parts = require_whole(most_parts, "most_parts", 1)
    ax = style.axes(ax)
    parts = {label: table}
    if by:
        groups = {_name(by, key): rows for key, rows in table.groupby(by, dropna=False)}
        largest = sorted(groups, key=lambda name: -groups[name]["rate"].sum())[:most_parts]
        parts = {name: rows for name, rows in groups.items() if name in largest}
    *colours, black = style.COLOURS
    looks = [("-", black), *product(style.DASHES, colours)]
    # A first total is black, and each later curve takes the next colour.
    n_coloured = sum(line.get_color() != black for line in ax.lines)
    is_first_total = not by and n_coloured == len(ax.lines)
    for place, (name, rows) in enumerate(parts.items(), 0 if is_first_total else n_coloured + 1):
        dashes, colour = looks[place % len(looks)]
        x, rate, low, high, effective = _curves(rows, column)
        ax.fill_between(x, low, high, color=colour, alpha=style.BAND_OPACITY, linewidth=0)
        if unit != SHARE:
            style.shade_scatter(ax, x, rate, low, effective, colour)
        ax.plot(x, rate, dashes, color=colour, label=name)
    _dress(ax, column, unit)
    return ax


def _name(by: list[str], values: tuple) -> str:
    return ", ".join(
        rf"{value:g} Z$_\odot$" if name == "metallicity" else str(value)
        for name, value in zip(by, values, strict=True)
    )


def _curves(rows: pd.DataFrame, column: str) -> tuple[np.ndarray, ...]:
    """Return x, the rate, its ends and its effective binaries: at each shell, or as steps."""
    edges = rows[[f"{column}_min", f"{column}_max"]].to_numpy()
    values = rows[["rate", "low", "high", "effective_binaries"]].to_numpy().T.copy()
    if column == "z":
        return edges.mean(axis=1), *values
    values[:3] /= np.diff(edges).T
    return edges.ravel(), *values.repeat(2, axis=1)


def _dress(ax: Axes, column: str, unit: str) -> None:
    title, symbol, per_unit = _SYMBOLS.get(column, (style.label(column), "x", ""))
    x, y = np.concatenate([line.get_xydata() for line in ax.lines]).T
    top = np.nanmax(y)
    if unit == SHARE:
        ax.set(ylabel="Share" if column == "z" else "Probability density")
        ax.set_ylim(0, 1 if column == "z" else 1.5 * top)
    else:
        rate, units = _RATES[unit]
        if column != "z":
            rate, units = rf"\mathrm{{d}}{rate}/\mathrm{{d}}{symbol}", f"{units} {per_unit}".strip()
        ax.set(yscale="log", ylabel=f"${rate}$ [{units}]")
        shown = y[(y > 0) & ((x <= _HIGHEST_REDSHIFT) | (column != "z"))]
        ceiling = min(2 * ax.dataLim.y1, style.HEADROOM * top)
        ax.set_ylim(max(shown.min(initial=top) / 3, top / 10**_DECADES_SHOWN), ceiling)
    ax.set_xlabel(title)
    ax.set_xlim((0, min(x.max(), _HIGHEST_REDSHIFT)) if column == "z" else (x.min(), x.max()))
    if len(ax.lines) > 1:
        ax.legend(frameon=False, fontsize="small")
