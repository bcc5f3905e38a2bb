"""Each method's errors on true runs: of whole tracks, and of their end states."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from posydon_tracks.common.checks import require_known, require_whole
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.physics.columns import QUANTITIES
from posydon_tracks.interpolation.grids.grid import Grid
from posydon_tracks.interpolation.grids.mass_budget import imbalance
from posydon_tracks.interpolation.grids.psygrid import read_grid
from posydon_tracks.interpolation.grids.space import Space
from posydon_tracks.interpolation.methods import METHODS
from posydon_tracks.interpolation.model.interpolator import TrackInterpolator
from posydon_tracks.interpolation.tracks.measures import pointwise_errors, times_above, track_errors
from posydon_tracks.interpolation.tracks.table import Tracks
from posydon_tracks.interpolation.validation.end_states import (
    LINEAR,
    end_errors,
    ends_of_nodes,
    interpolate_ends,
    quantiles,
    summarise_ends,
)

MIN_TRUE_ROWS = 5
HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 1000

_TRACK_MEASURES = (
    "area",
    "hr_distance",
    "overflow_time",
    "transferred_mass",
    "mass_balance",
    "drop_offset",
)


@dataclass(frozen=True, eq=False)
class Validation:
    """The errors of several methods on the same true tracks.

    Attributes
    ----------
    errors : DataFrame
        A row per (method, binary_index): initial values, true and predicted class, quality
        figure, flags, and the columns of `tracks.measures.track_errors`.
    pointwise : DataFrame
        A row per method and true row: the relative error of each quantity.
    true : Tracks
    predicted : dict of Tracks
        By method. Like `true`, they hold the paper's ten quantities only.
    end_errors : DataFrame
        A row per (method, binary_index) for every true run, with ``initial_final`` as one more
        method: the errors of `posydon_tracks.interpolation.validation.end_states.end_errors`.
    """

    errors: pd.DataFrame
    pointwise: pd.DataFrame
    true: Tracks
    predicted: dict[str, Tracks]
    end_errors: pd.DataFrame

    def summary(self) -> pd.DataFrame:
        """Return a column per method and a row per (measure, statistic)."""
        return pd.DataFrame(
            {method: self._summary_of(method) for method in self.predicted}
        ).rename_axis(["measure", "statistic"])

    def end_summary(self) -> pd.DataFrame:
        """Return the same for the end states, with a column for linear interpolation."""
        methods = self.end_errors.groupby("method", sort=False)
        summaries = {method: summarise_ends(errors) for method, errors in methods}
        return pd.DataFrame(summaries).rename_axis(["measure", "statistic"])

    def _summary_of(self, method: str) -> dict[tuple[str, str], float]:
        errors, pointwise = self.errors.loc[method], self.pointwise.loc[method]
        measures = {name: errors[name] for name in _TRACK_MEASURES}
        measures |= {f"pointwise {name}": pointwise[name] for name in pointwise}
        measures |= {f"area {name}": errors[f"area_{name}"] for name in pointwise}
        summary = quantiles(measures)
        times = times_above(self.predicted[method]).sum() / times_above(self.true).sum()
        summary |= {(f"time above 1e{lg}", "sum over true"): ratio for lg, ratio in times.items()}
        summary["misclassified", "share"] = np.mean(
            errors["true_class"] != errors["interpolation_class"]
        )
        types = errors["error_type"]
        summary["high error", "share"] = np.mean(types != "")
        for name in "ABC":
            summary[f"type {name}", "share of high"] = (types[types != ""] == name).mean()
        return summary


def validate(
    grid: PathLike | Grid,
    validation: PathLike | Grid | None = None,
    methods: Sequence[str] = tuple(METHODS),
    seed: int = 0,
) -> Validation:
    """Fit each method to a grid and score it on true tracks of five rows or more.

    Parameters
    ----------
    grid : path
    validation : path, optional
        A grid file of other runs. Without one, a tenth of the grid's nodes (at most 1,000) is
        held out, which leaves gaps twice as wide as a real binary meets.
    methods : sequence of str
    seed : int
        Chooses the held-out nodes.

    Returns
    -------
    Validation
        Its ``summary()`` and ``end_summary()`` have the medians and tails,
        and ``errors`` a row per method and track.
    """
    methods = [methods] if isinstance(methods, str) else list(dict.fromkeys(methods))
    for method in methods or [""]:
        require_known(method, METHODS, "method")
    seed = require_whole(seed, "The seed", 0)
    grid = grid if isinstance(grid, Grid) else read_grid(grid)
    if validation is None:
        held = grid.held_out(HELD_OUT_SHARE, MOST_HELD_OUT, seed)
        grid, validation = grid.subset(~held), grid.subset(held)
    elif not isinstance(validation, Grid):
        validation = read_grid(validation)
        _require_same_kind(grid, validation)
        _require_unseen(grid, validation)
    nodes = np.flatnonzero(validation.stops - validation.starts >= MIN_TRUE_ROWS)
    if not len(nodes):
        raise InputError(f"There is no true track of {MIN_TRUE_ROWS} rows or more to score.")

    names = [name for name in QUANTITIES if name in grid.columns and name in validation.columns]
    true, initial = validation.tracks(nodes).select(names), validation.initial[nodes]
    about = pd.DataFrame(
        initial, index=pd.Index(nodes, name="binary_index"), columns=["m1", "m2", "period"]
    )
    about["true_class"] = true.classes
    predicted, errors, pointwise, ends = {}, {}, {}, {}
    for method in methods:
        model = TrackInterpolator.fit(grid, method)
        parts, balances = [], []
        for batch in model.predict_batches(*initial.T, batch_size=256):
            parts.append(batch.select(names))
            balances += [imbalance(track.values, track.columns) for track in batch]
        tracks = predicted[method] = Tracks.concatenate(parts)
        tracks.binary_index[:] = nodes
        scores = track_errors(tracks, true).assign(mass_balance=balances)
        errors[method] = pd.concat([about, tracks.to_oneline(), scores], axis=1)
        pointwise[method] = pointwise_errors(tracks, true)
        ends[method] = model.end_table(validation.initial)
    ends[LINEAR] = interpolate_ends(grid, validation.initial)
    true_ends = ends_of_nodes(validation)
    ends = {method: end_errors(table, true_ends) for method, table in ends.items()}
    stacked = [pd.concat(tables, names=["method"]) for tables in (errors, pointwise, ends)]
    return Validation(stacked[0], stacked[1], true, predicted, stacked[2])


def _require_same_kind(grid: Grid, validation: Grid) -> None:
    if grid.has_two_stars != validation.has_two_stars:
        raise InputError(
            "The validation file belongs to another grid: one of the two holds pairs of stars, "
            "and the other a star with a compact object."
        )
    space = Space.of(grid.initial)
    n_beyond = np.count_nonzero(space.beyond_bounds(space.points(validation.initial)) > 1)
    if 2 * n_beyond > len(validation):
        raise InputError(
            f"The validation file belongs to another grid: {n_beyond} of its {len(validation)} "
            "runs lie beyond this one."
        )


def _require_unseen(grid: Grid, validation: Grid) -> None:
    n_seen = len(set(map(tuple, grid.initial)) & set(map(tuple, validation.initial)))
    if 2 * n_seen > len(validation):
        raise InputError(
            f"{n_seen} of the {len(validation)} validation runs are nodes of the grid, so their "
            "error would be zero. Give no validation file, and nodes are held out."
        )
