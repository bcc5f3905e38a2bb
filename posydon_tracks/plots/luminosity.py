"""The luminosity function."""

import pandas as pd
from matplotlib.axes import Axes

from posydon_tracks.analysis.xrays.luminosity_function import SPLITS
from posydon_tracks.common.checks import require_known
from posydon_tracks.plots.style import BAND_OPACITY, COLOURS, DASHES, GREY, axes, label, with_unit

_MOST_MARKS = 15


def plot_luminosity_function(
    table: pd.DataFrame, ax: Axes | None = None, split: str | None = "mode"
) -> Axes:
    """Draw the result of `luminosity_function`, with the 95% intervals and the upper limit.

    The top axis gives the effective binaries behind the total.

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
    ax.set_ylabel(with_unit(r"$N(>L_\mathrm{X})$", table.attrs.get("unit")))
    seen, empty = table[table["total"] > 0], table[table["total"] == 0]
    if len(seen):
        band = seen.index, seen["total_low"], seen["total_high"]
        ax.fill_between(*band, color="black", alpha=0.12, linewidth=0, label="95% interval")
        ax.plot(seen["total"], color="black", linewidth=2.2, label="All")
    else:
        ax.text(0.5, 0.1, "No X-ray binary", ha="center", transform=ax.transAxes)
    for name, colour, dashes in zip(SPLITS.get(split or "", ()), COLOURS, DASHES[1:], strict=False):
        if name in seen and seen[name].any():
            part = seen[seen[name] > 0]
            band = part.index, part[f"{name}_low"], part[f"{name}_high"]
            ax.fill_between(*band, color=colour, alpha=BAND_OPACITY, linewidth=0)
            ax.plot(part[name], dashes, color=colour, label=name.replace("_", "-"))
    limits = empty["total_high"].iloc[:: len(table) // _MOST_MARKS + 1]
    if len(limits):
        ax.plot(limits, "v", color=GREY, label="Upper limit")
    shown = pd.concat([seen["total"], limits])
    ax.set_yscale("log")
    if shown.any():
        ax.set_ylim(max(shown.min() / 3, shown.max() * 1e-6), 2 * table["total_high"].max())
    effective = table["total_effective_binaries"].iloc[:: len(table) // _MOST_MARKS + 1]
    top = ax.secondary_xaxis("top")
    top.set_xticks([], minor=True)
    top.set_xticks(effective.index, [f"{count:.0f}" for count in effective], fontsize="small")
    top.set_xlabel("Effective binaries", fontsize="small")
    ax.legend()
    return ax
