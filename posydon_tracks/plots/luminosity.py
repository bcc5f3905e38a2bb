"""The luminosity function."""

import pandas as pd
from matplotlib.axes import Axes

from posydon_tracks.base.checks import require_known
from posydon_tracks.plots.style import COLOURS, DASHES, axes, label
from posydon_tracks.xrays.exposure import SPLITS

_UNITS = {"per Msun/yr": r" per M$_\odot$/yr", "per Msun": r" per M$_\odot$"}


def plot_luminosity_function(
    table: pd.DataFrame, ax: Axes | None = None, split: str | None = "mode"
) -> Axes:
    """Draw the result of `luminosity_function`, with a band of one standard error.

    Parameters
    ----------
    table : DataFrame
    ax : Axes, optional
    split : {'mode', 'accretor', 'donor', 'surface'} or None
        The parts to draw beside the total.
    """
    if split is not None:
        require_known(split, SPLITS, "split")
    ax = axes(ax)
    ax.set(xscale="log", xlabel=label("luminosity"))
    ax.set_ylabel(r"$N(>L_\mathrm{X})$" + _UNITS.get(table.attrs.get("unit"), ""))
    seen = table[table["total"] > 0]
    if seen.empty:
        ax.text(0.5, 0.5, "No X-ray binary", ha="center", transform=ax.transAxes)
        return ax

    total, error = seen["total"], seen["total_error"]
    ax.fill_between(
        seen.index, total - error, total + error, color="black", alpha=0.12, linewidth=0
    )
    ax.plot(total, color="black", linewidth=2.2, label="All")
    for name, colour, dashes in zip(SPLITS.get(split or "", ()), COLOURS, DASHES[1:], strict=False):
        if name in seen and seen[name].any():
            ax.plot(seen[name], dashes, color=colour, label=name.replace("_", "-"))
    ax.set_yscale("log")
    ax.set_ylim(max(total.min() / 3, total.max() * 1e-6), 2 * (total + error).max())
    ax.legend()
    return ax
