"""Pictures of a sampled run. Each draws on the `ax` it is given."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from numpy.typing import ArrayLike

from posydon_sampling.draws.result import Result
from posydon_sampling.population import SampledPopulation
from posydon_tracks.base.checks import require_known
from posydon_tracks.base.errors import InputError
from posydon_tracks.plots.style import COLOURS, GREY, axes, dress, new_figure, plain_ticks

_LOGARITHMIC = ("S1_mass", "S2_mass", "orbital_period", "separation")
_dress = partial(dress, logarithmic=_LOGARITHMIC)
_MOST_POINTS = 20_000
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
    return ax


def plot_convergence(result: Result, ax: Axes | None = None) -> Axes:
    """Draw the estimate of the rate as the run went on, with a band of one standard error."""
    ax = axes(ax)
    order = np.argsort(result.generation, kind="stable")
    found, shares = (result.weights * result.hits)[order], result.shares[order]
    total = np.cumsum(shares)
    rate = np.cumsum(found) / total
    scatter = np.cumsum(found**2) - 2 * rate * np.cumsum(found * shares)
    error = np.sqrt((scatter + rate**2 * np.cumsum(shares**2)).clip(0)) / total
    rows = np.unique(np.linspace(0, result.n - 1, 500).astype(int))
    low, high = (rate - error)[rows], (rate + error)[rows]
    ax.fill_between(rows + 1, low, high, color=COLOURS[0], alpha=0.25, linewidth=0)
    ax.plot(rows + 1, rate[rows], color=COLOURS[0])
    ax.axhline(result.rate, color="black", linestyle=":", linewidth=1)
    ax.set(xlabel="Draws", ylabel="Rate [hits per prior draw]", xlim=(0, result.n))
    ax.set_ylim(0, 2 * result.rate or result.upper_limit)
    return ax


def plot_weights(result: Result, ax: Axes | None = None) -> Axes:
    """Draw the spread of the hits' weights, by their number and by their share of the rate."""
    ax = axes(ax)
    ax.set(xlabel="Weight of a hit", ylabel="Share per bin")
    weights = result.weights[result.hits & (result.weights > 0)]
    if not len(weights):
        ax.text(0.5, 0.5, "No hits", ha="center", transform=ax.transAxes)
        return ax
    edges = np.geomspace(weights.min() / 1.2, weights.max() * 1.2, 31)
    counts, rates = (np.histogram(weights, edges, weights=w)[0] for w in (None, weights))
    ax.stairs(counts / counts.sum(), edges, fill=True, color=GREY, alpha=0.5, label="of the hits")
    ax.stairs(rates / rates.sum(), edges, color=COLOURS[1], linewidth=2, label="of the rate")
    ax.set_xscale("log")
    plain_ticks(ax.xaxis)
    ax.legend(fontsize="small")
    return ax


def plot_corner(
    values: pd.DataFrame, weights: ArrayLike, ax: Sequence[Sequence[Axes]] | None = None
) -> np.ndarray:
    """Draw the weighted distribution of each column, and of each pair.

    Parameters
    ----------
    values : DataFrame
        A row per draw, with k columns.
    weights : (n,) float
        Such as ``result.posterior_weights``; draws of weight 0 are left out.
    ax : (k, k) Axes, optional
    """
    weights, size = np.asarray(weights, dtype=float), values.shape[1]
    if weights.shape != (len(values),):
        raise InputError(f"There are {len(values)} rows, but weights of shape {weights.shape}.")
    used = (weights > 0) & values.notna().all(axis=1).to_numpy()
    if not used.any():
        raise InputError("There are no hits to draw.")
    values, weights = values[used], weights[used] / weights[used].sum()
    grid = new_figure((2.3 * size,) * 2).subplots(size, size) if ax is None else ax
    grid = np.array(grid).reshape(size, size)
    bins = int(np.clip(np.sqrt(1 / np.square(weights).sum()), 8, 30))
    edges = {name: _edges(name, values[name].to_numpy(), weights, bins) for name in values}
    for (row, column), panel in np.ndenumerate(grid):
        x, y = values.columns[[column, row]]
        panel.set_visible(column <= row)
        if column < row:
            panel.hist2d(values[x], values[y], [edges[x], edges[y]], weights=weights, cmap=_SHADES)
            _dress(panel, "y", y)
        elif column == row:
            panel.hist(values[x], edges[x], weights=weights, color=COLOURS[0], histtype="step")
            low, median, high = _quantiles(values[x].to_numpy(), weights, [0.05, 0.5, 0.95])
            panel.axvspan(low, high, color=COLOURS[0], alpha=0.12, linewidth=0)
            digits = [float(f"{value:.3g}") for value in (median, low, high)]
            panel.set_title("{:g} ({:g} to {:g})".format(*digits), fontsize="medium")
            panel.set(yticks=[], xlim=edges[x][[0, -1]])
        if column <= row:
            _dress(panel, "x", x)
            panel.label_outer()
    return grid


def _quantiles(values: np.ndarray, weights: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    order = np.argsort(values)
    return values[order][np.searchsorted(np.cumsum(weights[order]), levels)]


def _edges(name: str, values: np.ndarray, weights: np.ndarray, bins: int) -> np.ndarray:
    span = _quantiles(values, weights, [0.001, 0.999])
    if name in _LOGARITHMIC:
        return np.geomspace(span[0] / 1.05, span[1] * 1.05, bins + 1)
    return np.histogram_bin_edges(span, bins)
