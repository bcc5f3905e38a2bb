"""The errors of end states, and linear initial-final interpolation to compare them with."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from posydon_tracks.common.physics.columns import BASIC_COLUMNS, PERIOD
from posydon_tracks.interpolation.grids.final_values import ENVELOPE_VALUES
from posydon_tracks.interpolation.grids.grid import Grid
from posydon_tracks.interpolation.grids.space import Space
from posydon_tracks.interpolation.methods.changepoint import Changepoint
from posydon_tracks.interpolation.methods.nearest import Nearest

LINEAR = "initial_final"
ORBIT = BASIC_COLUMNS[: PERIOD + 1]

_LABELS = {"wrong class": "interpolation_class", "wrong mt_history": "mt_history"}
_ENVELOPE = [f"S1_{name}" for name in ENVELOPE_VALUES if name.endswith(("30cent", "star_10cent"))]
_AT_DEPLETION = "S1_co_core_mass_at_He_depletion"


def ends_of_nodes(grid: Grid) -> pd.DataFrame:
    """Return the true end states of a grid's nodes, named as by `TrackInterpolator.end_states`."""
    orbit = np.column_stack([np.zeros(len(grid)), grid.initial])
    orbit[grid.has_track] = grid.last_rows(BASIC_COLUMNS)[:, : len(ORBIT)]
    table = {"interpolation_class": grid.classes, **dict(zip(ORBIT, orbit.T, strict=True))}
    table |= {"total_initial_mass": grid.initial[:, :2].sum(axis=1), **grid.final.columns()}
    return pd.DataFrame(table).rename_axis("binary_index")


def interpolate_ends(grid: Grid, initial: np.ndarray) -> pd.DataFrame:
    """Return end states as POSYDON's ``linear3c_kNN`` makes them, without its training.

    The nearest nodes vote on the class. Final values are linear in their logarithm within a
    triangulation of the class, and a remnant's within the vertices of its type.
    """
    space, known = Space.of(grid.initial), ends_of_nodes(grid)
    peer, points = Changepoint(grid, space, Nearest.tune(grid, space)), space.points(initial)
    labels = peer.class_probabilities(initial, points).argmax(axis=1)
    nodes, weights = peer.vertices(points, labels)

    def voted(name: str) -> tuple[np.ndarray, np.ndarray]:
        names = known[name].to_numpy()[nodes]
        agree = names[:, :, np.newaxis] == names[:, np.newaxis]
        winner = np.arange(len(nodes)), (agree * weights[:, np.newaxis]).sum(axis=2).argmax(axis=1)
        return names[winner], weights * agree[winner]

    def blended(name: str, weights: np.ndarray) -> np.ndarray:
        values = known[name].to_numpy(float)[nodes]
        weights = np.where(np.isfinite(values), weights, 0.0)
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = weights / weights.sum(axis=1, keepdims=True)
            linear, logs = (
                np.where(shares == 0, 0, shares * x).sum(axis=1) for x in (values, np.log(values))
            )
        return np.where(np.isfinite(logs), np.exp(logs), linear)

    table = {"interpolation_class": peer.class_names[labels], "mt_history": voted("mt_history")[0]}
    table |= {name: blended(name, weights) for name in (*ORBIT, *_ENVELOPE, _AT_DEPLETION)}
    if remnant := _remnant(known):
        table[f"{remnant}CO_type"], of_type = voted(f"{remnant}CO_type")
        table |= {remnant + name: blended(remnant + name, of_type) for name in ("mass", "spin")}
    return pd.DataFrame(table)


def end_errors(predicted: pd.DataFrame, true: pd.DataFrame) -> pd.DataFrame:
    """Return the errors of each end state: NaN where one does not apply, inf where it is missed.

    A column of booleans marks a fault. The others are relative errors, but for the absolute one
    of a black hole's spin. Envelope data count where the transfer is truly unstable.
    """
    predicted = predicted.set_axis(true.index)

    def relative(name: str, counts: pd.Series) -> pd.Series:
        error = (predicted[name].astype(float) / true[name] - 1).abs().fillna(np.inf)
        return error.where(counts & (true[name].abs() > 0))

    moves, is_unstable = true["time"] > 0, true["interpolation_class"] == "unstable_MT"
    errors = {fault: predicted[name] != true[name] for fault, name in _LABELS.items()}
    total = predicted["S1_mass"] + predicted["S2_mass"]
    errors["total mass grows"] = moves & (total > true["total_initial_mass"] * (1 + 1e-9))
    errors |= {name: relative(name, moves) for name in ORBIT}
    errors |= {name: relative(name, is_unstable) for name in _ENVELOPE}
    errors[_AT_DEPLETION] = relative(_AT_DEPLETION, moves & ~is_unstable)
    if (remnant := _remnant(true)) and f"{remnant}mass" in predicted:
        kind, spin = f"{remnant}CO_type", f"{remnant}spin"
        errors["wrong remnant type"] = predicted[kind] != true[kind]
        errors["remnant mass"] = relative(f"{remnant}mass", moves)
        missed = (predicted[spin].astype(float) - true[spin]).abs().fillna(np.inf)
        errors["black-hole spin"] = missed.where(true[kind] == "BH")
    return pd.DataFrame(errors).dropna(axis=1, how="all")


def summarise_ends(errors: pd.DataFrame) -> dict[tuple[str, str], float]:
    """Return the share of each fault, and the `quantiles` of each error."""
    shares = {(name, "share"): faults.mean() for name, faults in errors.select_dtypes(bool).items()}
    return shares | quantiles(dict(errors.select_dtypes(float)))


def quantiles(measures: Mapping[str, pd.Series]) -> dict[tuple[str, str], float]:
    """Return the median and the 90th percentile of each measure."""
    return {
        (name, statistic): values.quantile(level, interpolation="nearest")
        for name, values in measures.items()
        for statistic, level in [("median", 0.5), ("90%", 0.9)]
    }


def _remnant(table: pd.DataFrame) -> str:
    """Return the start of the columns of star 1's first supernova model, or an empty string."""
    return next((name.removesuffix("CO_type") for name in table if name.endswith("CO_type")), "")
