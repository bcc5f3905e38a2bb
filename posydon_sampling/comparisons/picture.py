"""A comparison as a picture: rates on the left, and ratios to the reference on the right."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from posydon_sampling.comparisons.table import REFERENCE
from posydon_tracks.plots.style import COLOURS, GREY, new_figure, plain_ticks

_WIDTH, _LETTER, _ROW, _MARGINS = 7.5, 0.09, 0.3, 1.2  # inches
_LOGARITHMIC_FROM = 30.0  # the highest end over the smallest value


def plot_comparison(table: pd.DataFrame, figure: Figure | None = None) -> Figure:
    """Draw each model's rate and ratio with their 95% intervals; an arrow is an open end.

    Parameters
    ----------
    table : DataFrame
        From `compare`.
    figure : Figure, optional
        An empty figure to draw on.

    Returns
    -------
    Figure
    """
    groups = comparisons_in(table)
    heights = [_MARGINS + _ROW * len(rows) for rows in groups.values()]
    figure = new_figure((_WIDTH, 1)) if figure is None else figure
    figure.set_size_inches(
        _WIDTH + _LETTER * table["model"].astype(str).str.len().max(), sum(heights)
    )
    panels = figure.subplots(len(groups), 2, sharey="row", squeeze=False, height_ratios=heights)
    unit = rf"per M$_\odot$ {table.attrs.get('per', '')}"
    for (title, rows), (left, right) in zip(groups.items(), panels, strict=True):
        _draw(left, rows, "rate")
        _draw(right, rows, "ratio")
        names = [str(name).replace("$", r"\$") for name in rows["model"]]
        left.set_yticks(range(len(rows)), names)
        left.set(xlabel=f"Number {unit}", ylim=(len(rows) - 0.4, -0.6))
        left.set_title(title.replace("Zsun", r"Z$_\odot$"), loc="left")
        is_reference = (rows["draws"] == REFERENCE).to_numpy()
        right.axvline(1, color=GREY, linewidth=0.8, zorder=0)
        right.set_xlabel(f"Ratio to {names[is_reference.argmax()]}")
        kinds = rows["draws"][~is_reference].unique()
        right.set_title(
            "95% intervals; " + ", ".join(kinds), loc="right", color=GREY, fontsize="medium"
        )
    return figure


def comparisons_in(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the rows that share a reference, under a heading."""
    found = {}
    for target, rows in table.groupby("target", sort=False):
        if rows["metallicity"].is_unique and len(rows) > 1:
            found[str(target)] = rows
        else:
            for metallicity, own in rows.groupby("metallicity", sort=False):
                found[f"{target} at {metallicity:g} Zsun"] = own
    return found


def _draw(ax: Axes, rows: pd.DataFrame, column: str) -> None:
    value, low, high = (rows[column + end].to_numpy() for end in ("", "_low", "_high"))
    place, ends = np.arange(len(rows)), np.concatenate([value, low, high])
    ends = np.append(ends[np.isfinite(ends) & (ends > 0)], [1.0] * (column == "ratio"))
    if ends.max() > _LOGARITHMIC_FROM * value[value > 0].min(initial=np.inf):
        ax.set(xscale="log", xlim=(ends.min() / 1.5, ends.max() * 1.5))
        if column == "ratio":
            plain_ticks(ax.xaxis)
    else:
        ax.set_xlim(0, 1.08 * ends.max())
        ax.ticklabel_format(axis="x", scilimits=(-2, 3), useMathText=True)
    first, last = ax.get_xlim()
    ax.hlines(place, low.clip(first, last), high.clip(first, last), COLOURS[0])
    ax.plot(np.where(value > 0, value, np.nan), place, "o", color=COLOURS[0], markersize=5)
    for is_open, edge, arrow in ((low == 0, first, "<"), (high == np.inf, last, ">")):
        for row in place[is_open]:
            ax.plot(edge, row, arrow, color=COLOURS[0], clip_on=False)
