"""Pictures of a sampled run. Each draws on the `ax` it is given."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from numpy.typing import ArrayLike

from posydon_sampling.core.report import effective_text, rate_text
from posydon_sampling.core.result import Result
from posydon_sampling.population import SampledPopulation
from posydon_sampling.rate_plots import plot_rates as plot_rates
from posydon_tracks.common.checks import require_known
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.weighted_sum import FEWEST_EFFECTIVE, effective_size
from posydon_tracks.plots.style import COLOURS, GREY, axes, dress, new_figure, plain_ticks

_LOGARITHMIC = ("S1_mass", "S2_mass", "orbital_period", "separation")
_dress = partial(dress, logarithmic=_LOGARITHMIC)
_MOST_POINTS = 20_000
_STAGES = 60
_SHADES = LinearSegmentedColormap.from_list("shades", ["white", COLOURS[0], "#002A42"])


def initial_conditions(population: SampledPopulation) -> pd.DataFrame:
    """Return ``S1_mass``, ``mass_ratio`` and ``orbital_period``, and any eccentricity drawn."""
    oneline = population.oneline
    masses = oneline[["S1_mass_i", "S2_mass_i"]]
    table = {"S1_mass": masses.max(axis=1)}
    table["mass_ratio"] = masses.min(axis=1, skipna=False) / table["S1_mass"]
    for name in ("orbital_period", "eccentricity"):
        if f"{name}_i" in oneline and oneline[f"{name}_i"].nunique() > 1:
            table[name] = oneline[f"{name}_i"]
    return pd.DataFrame(table)


def plot_hits(result: Result, values: pd.DataFrame, x: str, y: str, ax: Axes | None = None) -> Axes:
    """Draw the hits, coloured by weight, over the misses.

    Parameters
    ----------
    result : Result
    values : DataFrame
        A row per draw, as from `initial_conditions`.
    x, y : str
        Columns of `values`.
    ax : Axes, optional
    """
    for name in (x, y):
        require_known(name, values.columns, "column")
    ax, across, up = axes(ax), values[x].to_numpy(), values[y].to_numpy()
    hit = np.asarray(result.hits)[: len(values)]
    misses, hits = (
        rows[:: 1 + len(rows) // _MOST_POINTS] for rows in map(np.flatnonzero, (~hit, hit))
    )
    ax.scatter(across[misses], up[misses], s=3, c="#CFCFCF", lw=0, rasterized=True)
    hits = hits[np.argsort(result.weights[hits])]
    if len(hits):
        points = ax.scatter(
            across[hits],
            up[hits],
            c=result.weights[hits].clip(result.weights[hits].max() * 1e-3),
            s=np.clip(6000 / len(hits), 3, 16),
            lw=0,
            norm=LogNorm(),
            cmap="viridis_r",
            rasterized=True,
        )
        bar = ax.figure.colorbar(points, ax=ax, label="Weight of a hit (misses in grey)")
        plain_ticks(bar.ax.yaxis)
    _dress(ax, "x", x)
    _dress(ax, "y", y)
    ax.set_title(effective_text(result.ess), loc="right", fontsize="small")
    return ax


def plot_convergence(result: Result, ax: Axes | None = None) -> Axes:
    """Draw the estimate of the rate as the run went on, with its 95% interval."""
    ax = axes(ax)
    ax.set(xlabel="Draws", ylabel="Rate [hits per prior draw]", xlim=(0, result.n))
    _note(ax, f"{rate_text(result)}\n{effective_text(result.ess)}")
    if result.is_selection:
        _say(ax, "A selection does not show how the run went")
        return ax
    order = np.argsort(result.generation, kind="stable")
    draws = np.unique(np.linspace(0, result.n, _STAGES + 1).astype(int).clip(1))
    columns: list[Any] = [result.hits, result.weights, result.shares, result.generation]
    stages = (Result(np.empty((n, 0)), *(column[order[:n]] for column in columns)) for n in draws)
    rate, low, high = np.transpose([(stage.rate, *stage.rate_interval) for stage in stages])
    ax.fill_between(draws, low, high, color=COLOURS[0], alpha=0.25, linewidth=0)
    ax.plot(draws, rate, color=COLOURS[0])
    ax.axhline(result.rate, color="black", linestyle=":", linewidth=1)
    # The room for an unseen channel beside a narrow target would flatten the curve.
    top = np.clip(1.4 * high[-1], 2 * result.rate, 10 * result.rate) or 3 * high[-1]
    ax.set_ylim(0, top)
    return ax


def plot_weights(result: Result, ax: Axes | None = None) -> Axes:
    """Draw the spread of the hits' weights, by their number and by their share of the rate."""
    ax = axes(ax)
    ax.set(xlabel="Weight of a hit", ylabel="Share per bin")
    weights = result.weights[result.hits & (result.weights > 0)]
    if not len(weights):
        _say(ax, "No hits")
        return ax
    edges = np.geomspace(weights.min() / 1.2, weights.max() * 1.2, 31)
    counts, rates = (np.histogram(weights, edges, weights=w)[0] for w in (None, weights))
    ax.stairs(counts / counts.sum(), edges, fill=True, color=GREY, alpha=0.5, label="of the hits")
    ax.stairs(rates / rates.sum(), edges, color=COLOURS[1], linewidth=2, label="of the rate")
    ax.set_xscale("log")
    plain_ticks(ax.xaxis)
    ax.legend(fontsize="small", loc="upper left")
    ax.margins(y=0.2)
    _note(ax, effective_text(result.ess))
    return ax


def plot_corner(
    values: pd.DataFrame, weights: ArrayLike, ax: Sequence[Sequence[Axes]] | None = None
) -> np.ndarray:
    """Draw the weighted distribution of each column, and of each pair.

    Each column gets its median and 90% range, unless too few effective binaries count.

    Parameters
    ----------
    values : DataFrame
        A row per draw, with k columns. A NaN leaves a draw out of that column's panels only.
    weights : (n,) float
        Such as ``result.posterior_weights``; draws of weight 0 are left out.
    ax : (k, k) Axes, optional
    """
    weights, size = np.asarray(weights, dtype=float), values.shape[1]
    if weights.shape != (len(values),):
        raise InputError(f"There are {len(values)} rows, but weights of shape {weights.shape}.")
    values, weights = values[weights > 0], weights[weights > 0]
    if not values.notna().all(axis=1).any():
        raise InputError("There are no hits to draw that have a value in every column.")
    grid = new_figure((2.3 * size,) * 2).subplots(size, size) if ax is None else ax
    grid = np.array(grid).reshape(size, size)
    bins = int(np.clip(np.sqrt(effective_size(weights)), 8, 30))
    columns = {name: _known(values, weights, name) for name in values}
    edges = {name: _edges(name, own, kept, bins) for name, (own, kept) in columns.items()}
    for (row, column), panel in np.ndenumerate(grid):
        x, y = values.columns[[column, row]]
        panel.set_visible(column <= row)
        if column < row:
            across, up, kept = _known(values, weights, x, y)
            panel.hist2d(across, up, [edges[x], edges[y]], weights=kept, cmap=_SHADES)
            _dress(panel, "y", y)
        elif column == row:
            own, kept = columns[x]
            _plot_distribution(panel, own, kept, edges[x])
        if column <= row:
            _dress(panel, "x", x)
            panel.label_outer()
    return grid


def _known(values: pd.DataFrame, weights: np.ndarray, *names: str) -> tuple[np.ndarray, ...]:
    """Return the columns `names` and the weights, scaled to sum to 1, where none is NaN."""
    known = values[list(names)].notna().all(axis=1).to_numpy()
    return *(values[name].to_numpy()[known] for name in names), weights[known] / weights[
        known
    ].sum()


def _plot_distribution(
    ax: Axes, values: np.ndarray, weights: np.ndarray, edges: np.ndarray
) -> None:
    heights, _ = np.histogram(values, edges, weights=weights)
    ax.stairs(heights, edges, color=COLOURS[0])
    ax.set(yticks=[], xlim=edges[[0, -1]], ylim=(0, 1.25 * heights.max()))
    _note(ax, effective_text(effective := effective_size(weights)))
    if effective < FEWEST_EFFECTIVE:
        ax.set_title("Too few for a range", fontsize="medium")
        return
    low, median, high = _quantiles(values, weights, [0.05, 0.5, 0.95])
    ax.axvspan(low, high, color=COLOURS[0], alpha=0.12, linewidth=0)
    digits = [float(f"{value:.3g}") for value in (median, low, high)]
    ax.set_title("{:g} ({:g} to {:g})".format(*digits), fontsize="medium")


def _note(ax: Axes, text: str) -> None:
    box = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 2}
    ax.text(0.97, 0.96, text, ha="right", va="top", size="small", bbox=box, transform=ax.transAxes)


def _say(ax: Axes, text: str) -> None:
    ax.text(0.5, 0.5, text, ha="center", transform=ax.transAxes)


def _quantiles(values: np.ndarray, weights: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    order = np.argsort(values)
    return values[order][np.searchsorted(np.cumsum(weights[order]), levels)]


def _edges(name: str, values: np.ndarray, weights: np.ndarray, bins: int) -> np.ndarray:
    span = _quantiles(values, weights, [0.001, 0.999])
    if name in _LOGARITHMIC:
        return np.geomspace(span[0] / 1.05, span[1] * 1.05, bins + 1)
    return np.histogram_bin_edges(span, bins)
