"""One binary's life."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from posydon_tracks.analysis.chunks import binary_indices
from posydon_tracks.analysis.intervals import INSTANT, Intervals
from posydon_tracks.analysis.rows import Histories
from posydon_tracks.analysis.time_series import TimeSeries
from posydon_tracks.common.checks import require_known
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.columns import COLUMNS, LG_OVERFLOW, ON_ABOVE
from posydon_tracks.common.physics.states import COMPACT, NOT_LIVING
from posydon_tracks.plots.style import COLOURS, FAINTEST_RATE, GREY, axes, dress, new_figure, shown

LIFE_SIZE = (10.5, 5.8)
_QUANTITIES = ("mass", "orbital_period", "lg_mtransfer_rate")
_SHADE: dict[str, Any] = {"color": COLOURS[4], "alpha": 0.3, "linewidth": 7, "zorder": 0}
_MERGING_PERIOD = 1e-3  # days; the last instant of an inspiral would flatten all else
_MARKS = {"step_SN": "collapse", "step_CE": "CE"}


def plot_life(life: pd.DataFrame, ax: Sequence[Axes] | None = None) -> list[Axes]:
    """Draw the masses, period and transfer rate against age, and the HR diagram.

    Parameters
    ----------
    life : DataFrame
        From `TimeSeries.life` or ``BinaryStar.to_df``, or one binary of `Tracks.to_frame`.
    ax : four Axes, optional
    """
    life = _as_life(life, "S1_log_L", "S1_log_Teff")
    panels = life_axes(new_figure(LIFE_SIZE)) if ax is None else list(np.ravel(np.array(ax)))
    if len(panels) != 4:
        raise InputError(f"A life needs four axes, not {len(panels)}.")
    for panel, quantity in zip(panels, _QUANTITIES, strict=False):
        plot_time_series(life, quantity, panel)
    _name_events(life, panels[0])
    plot_hr_diagram(life, panels[3])
    if panels[0].get_shared_x_axes().joined(panels[0], panels[2]):
        for panel in panels[:2]:
            panel.set_xlabel("")
            panel.tick_params(labelbottom=False)
    return panels


def life_axes(figure: Figure) -> list[Axes]:
    """Return the four axes of `plot_life`, laid out on `figure`."""
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=[2, 1])[0]
    return [*left.subplots(3, sharex=True), right.subplots()]


def plot_time_series(
    life: pd.DataFrame, column: str, ax: Axes | None = None, stretch: bool = True
) -> Axes:
    """Draw one column against age; mass transfer is shaded, and a phase without rows dotted.

    Parameters
    ----------
    life : DataFrame
    column : str
        A star's column without its prefix, such as ``'mass'``, draws both stars. A history
        also has the added columns of a time series, such as ``'donor_mass'``.
    ax : Axes, optional
    stretch : bool
        Give each phase and each episode of transfer room on the age axis, however brief.
    """
    life = _through_inspirals(_as_life(life))
    names = [name for star in "12" if (name := f"S{star}_{column}") in life]
    names = names or [f"S1_{column}" if f"S1_{column}" in COLUMNS else column]
    life = _as_life(life, *names)
    ax = axes(ax)
    age, (edges, places) = life["age"].to_numpy(), _stretched_axis(life)
    x = np.interp(age, edges, places) if stretch else age / 1e6
    resolved = life["resolved"].to_numpy()
    for star, name in enumerate(names):
        y = shown(name, life[name])
        if name.endswith("_mass"):
            y = np.where(y > 0, y, np.nan)
        elif name == "orbital_period":
            y = np.where(y > _MERGING_PERIOD, y, np.nan)
        colour = COLOURS[star] if len(names) == 2 else "black"
        if name == "lg_mtransfer_rate":
            # The rate is off between two rows unless it is on in both.
            level = np.where(_flows(life), [y[:-1], y[1:]], FAINTEST_RATE - 1)
            ax.plot(np.repeat(x, 2)[1:-1], level.T.ravel(), color=colour)
            continue
        breaks = np.flatnonzero(~resolved)
        ax.plot(*np.insert([x, y], breaks, np.nan, axis=1), color=colour, label=f"Star {star + 1}")
        for row in breaks:
            ax.plot(x[row - 1 : row + 1], y[row - 1 : row + 1], ":", color=colour)
    changes = np.flatnonzero(np.diff(_transfers(life), prepend=False, append=False))
    for start, stop in changes.reshape(-1, 2):
        ax.axvspan(x[start], x[stop], color=COLOURS[4], alpha=0.16, linewidth=0)
    for row in np.flatnonzero(life["step_names"].isin(list(_MARKS))):
        ax.axvline(x[row], color=GREY, linewidth=0.8, zorder=0)

    dress(ax, "y", column)
    dress(ax, "x", "time")
    ax.margins(x=0.005)
    if stretch:
        labels = _distinct_labels(edges / 1e6)
        crowded = len(labels) * max(map(len, labels)) > 36
        ax.set_xticks(places, labels, rotation=90 * crowded)
        ax.set_xticks([], minor=True)
        ax.set_xlabel("Age [Myr], linear between ticks")
    if len(names) == 2:
        ax.legend(fontsize="small")
    return ax


def plot_hr_diagram(life: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw both stars in the HR diagram from a dot at the start; mass transfer is shaded."""
    life = _as_life(life, "S1_log_L", "S1_log_Teff")
    ax = axes(ax)
    transfers = np.r_[_transfers(life), False] | np.r_[False, _transfers(life)]
    jumps = np.flatnonzero(~life["resolved"].to_numpy() | (life["step_names"] == "step_CE"))
    for star, colour in zip(("S1", "S2"), COLOURS, strict=False):
        if f"{star}_log_Teff" not in life:
            continue
        points = life[[f"{star}_log_Teff", f"{star}_log_L"]].to_numpy(dtype=float, copy=True).T
        if f"{star}_state" in life:
            points[:, life[f"{star}_state"].isin(NOT_LIVING)] = np.nan
        known = points[:, np.isfinite(points).all(axis=0)]
        ax.plot(*known, ":", color=colour, linewidth=0.8)
        ax.plot(*known[:, :1], "o", color=colour)
        ax.plot(*np.insert(points, jumps, np.nan, axis=1), color=colour, label=f"Star {star[1]}")
        ax.plot(*np.where(transfers, points, np.nan), **_SHADE)
    if transfers.any():
        ax.plot([], [], label="Mass transfer", **_SHADE)
    dress(ax, "x", "log_Teff")
    dress(ax, "y", "log_L")
    ax.legend(fontsize="small")
    return ax


def _as_life(life: pd.DataFrame, *needed: str) -> pd.DataFrame:
    """Return one binary's rows as `TimeSeries.life` gives them, and with the `needed` columns."""
    if not isinstance(life, pd.DataFrame) or len(index := np.unique(binary_indices(life))) != 1:
        raise InputError("Pass the rows of one binary, such as those of TimeSeries.life.")
    if "step_names" not in life:
        for name in ("time", "lg_mtransfer_rate", *needed):
            require_known(name, life.columns, "column")
        life = life.assign(step_names="track", resolved=True)
    elif "resolved" not in life:
        life = TimeSeries(life).life(index[0])
    rows = _histories(life)
    return life.assign(**{name: rows[name] for name in ("age", "lg_mtransfer_rate", *needed)})


def _histories(life: pd.DataFrame) -> Histories:
    return Histories(lambda name: life[name].to_numpy(), life, np.zeros(len(life), np.intp))


def _through_inspirals(life: pd.DataFrame) -> pd.DataFrame:
    """Add rows to each inspiral, so that straight lines between them follow its curve."""
    if not {"state", "S1_state", "S2_state"} <= {*life}:
        return life
    intervals = Intervals(_histories(life))
    pieces = intervals.straight_pieces()
    pieces = pieces[pieces.start > 0]
    inside, ends = intervals.at(pieces.which, pieces.start), intervals.row[pieces.which]
    added = life.iloc[ends].assign(**{name: inside[name] for name in life.select_dtypes(float)})
    order = np.argsort(np.r_[ends, np.arange(len(life))], kind="stable")
    return pd.concat([added, life]).iloc[order] if len(added) else life


def _flows(life: pd.DataFrame) -> np.ndarray:
    """Whether there is a transfer rate between each row and the next."""
    on = life["lg_mtransfer_rate"].to_numpy(dtype=float) > ON_ABOVE
    return on[1:] & on[:-1] & life["resolved"].to_numpy()[1:]


def _transfers(life: pd.DataFrame) -> np.ndarray:
    """Whether the rate between each row and the next is, for the most part, that of overflow."""
    lg_rate = life["lg_mtransfer_rate"].to_numpy(dtype=float)
    return _flows(life) & (lg_rate[1:] + lg_rate[:-1] > 2 * LG_OVERFLOW)


def _stretched_axis(life: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the ages at which a phase, episode or spike starts, and their places on the axis."""
    age = life["age"].to_numpy()
    elapsed, transfers = np.diff(age), _transfers(life)
    phase = np.cumsum(np.diff(pd.factorize(life["step_names"])[0]) != 0)
    stretch = phase + np.cumsum(np.diff(transfers, prepend=False))
    lg_rate = life["lg_mtransfer_rate"].to_numpy(dtype=float)
    rate = np.where(transfers, 10 ** ((lg_rate[1:] + lg_rate[:-1]) / 2), 0.0)
    moved, duration = (
        np.bincount(stretch, amount)[stretch] for amount in (rate * elapsed, elapsed)
    )
    # A spike moves mass several times faster than its episode does on average.
    spike = (rate * duration > 5 * moved) & (duration > 1e4)
    lasting = np.flatnonzero(elapsed > INSTANT)
    changes = lasting[1:][np.diff((2 * stretch + spike)[lasting]) != 0]
    edges = np.unique(np.r_[0, age[changes], age[-1]])
    return edges, np.r_[0, np.cumsum(np.diff(edges).clip(1e3, 1e8) ** 0.12)]


def _distinct_labels(values: np.ndarray) -> list[str]:
    """Write each value with just enough digits to tell it from its neighbours."""
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    nearest = np.minimum(np.minimum(gaps[1:], gaps[:-1]), np.maximum(values, 1e-9) / 10)
    decimals = np.ceil(-np.log10(nearest)).clip(0, 7).astype(int) * (values > 0)
    return [f"{value:.{places}f}" for value, places in zip(values, decimals, strict=True)]


def _name_events(life: pd.DataFrame, ax: Axes) -> None:
    x, steps = np.interp(life["age"], *_stretched_axis(life)), life["step_names"].to_numpy()
    names: dict[float, list[str]] = {}
    for row in np.flatnonzero(life["step_names"].isin(list(_MARKS))):
        before, after = life[["S1_state", "S2_state"]].to_numpy()[row - 1 : row + 1]
        formed = [state for state in after[after != before] if state in COMPACT]
        names.setdefault(round(x[row], 2), []).extend(formed or [_MARKS[steps[row]]])
    top = ax.secondary_xaxis("top")
    top.set_xticks([], minor=True)
    top.set_xticks(list(names), [", ".join(words) for words in names.values()], fontsize="small")
