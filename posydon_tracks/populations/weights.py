"""What each row of a POSYDON population file stands for, per solar mass of stars formed."""

import logging

import numpy as np
import pandas as pd

from posydon_tracks.base.errors import InputError
from posydon_tracks.base.files import PathLike
from posydon_tracks.populations.tables import (
    INITIAL_MASSES,
    SAMPLING_PREFIX,
    is_needed_for_weights,
    read_oneline,
    read_small_table,
    require_columns,
)
from posydon_tracks.populations.tally import tally_columns

logger = logging.getLogger(__name__)

_OF_A_DRAW = ("run", "index", "draws", "mean_mass", "share")


def weights_per_solar_mass(path: PathLike) -> pd.Series:
    """Return how many such systems form per solar mass, for each binary of a population.

    Parameters
    ----------
    path : path
        A population file: plain or importance-sampled, whole or made by ``export_selection``.

    Returns
    -------
    Series, indexed like ``oneline``
        Per Msun formed within the simulated ranges, at the binary's own metallicity.
    """
    oneline = read_oneline(path, is_needed_for_weights)
    return per_simulated_mass(oneline, oneline["metallicity"].map(simulated_masses(path, oneline)))


def per_simulated_mass(oneline: pd.DataFrame, mass: float | pd.Series) -> pd.Series:
    """Return the weight of each row, given what `simulated_masses` has for its metallicity."""
    weights = oneline.get("sampling_weight", 1.0) / mass
    return pd.Series(weights, oneline.index, name="weight_per_solar_mass")


def is_selection(oneline: pd.DataFrame, drawn_mass: float) -> bool:
    """Say whether the rows of one metallicity hold less than its ``simulated_mass``."""
    return bool(np.nansum(oneline[INITIAL_MASSES]) < drawn_mass * (1 - 1e-10))


def as_selection(path: PathLike, oneline: pd.DataFrame, indices: np.ndarray) -> pd.DataFrame:
    """Return rows of a sampled file that keep their weights per Msun beside its mass table.

    That takes a factor if the file lacks tasks, or holds runs of which no binary is chosen.
    """
    masses = simulated_masses(path, oneline)
    evolved = read_small_table(path, "mass_per_metallicity")["simulated_mass"]
    parts = []
    for metallicity, rows in oneline.loc[indices].groupby("metallicity"):
        factor = planned_draws(rows) * rows["sampling_mean_mass"].iloc[0] / masses[metallicity]
        scaled = {name: factor * rows[name] for name in ("sampling_weight", "sampling_share")}
        by_run = rows[INITIAL_MASSES].sum(axis=1).groupby(rows["sampling_run"]).sum()
        drawn_mass = rows["sampling_run"].map(by_run / by_run.sum() * evolved[metallicity])
        parts.append(rows.assign(**scaled, **tally_columns(rows["sampling_draws"], drawn_mass)))
    return pd.concat(parts).loc[indices]


def simulated_masses(path: PathLike, oneline: pd.DataFrame) -> pd.Series:
    """Return the mass, in Msun by metallicity, that the file's draws stand for.

    For importance-sampled draws that is their number times the prior's mean mass. POSYDON's
    ``simulated_mass`` adds up the drawn masses instead; here it only tells whether the file
    holds every draw that was evolved.
    """
    table = read_small_table(path, "mass_per_metallicity")
    unlisted = set(oneline["metallicity"]) - set(table.index)
    if unlisted:
        raise InputError(f"{path} gives no simulated mass for metallicity {min(unlisted):g}.")
    if "sampling_weight" not in oneline:
        scheme = read_small_table(path, "ini_parameters")["orbital_scheme"].iloc[0]
        if scheme not in ("period", "separation"):
            raise InputError(f"{path} is importance-sampled but has lost its sampling_weight.")
        return table["simulated_mass"]

    require_columns(
        path, oneline, [*INITIAL_MASSES, *(SAMPLING_PREFIX + name for name in _OF_A_DRAW)]
    )
    if len(table) == 1 and table["number_of_systems"].iloc[0] != len(oneline):
        raise InputError(
            f"{path} has {len(oneline):,} oneline rows for {table['number_of_systems'].iloc[0]:,} "
            "systems. POSYDON dropped rows while merging; the merge's log says why."
        )
    if oneline.duplicated(["sampling_run", "sampling_index"]).any():
        raise InputError(f"{path} holds some draws twice, which would count them twice.")
    # POSYDON leaves the index unnamed when it recomputes the table from the rows at hand.
    recomputed = table.index.name is None
    masses = {
        metallicity: _sampled_mass(path, rows, table["simulated_mass"][metallicity], recomputed)
        for metallicity, rows in oneline.groupby("metallicity")
    }
    return pd.Series(masses, dtype=float)


def planned_draws(oneline: pd.DataFrame) -> int:
    """Return the budget of the runs that have rows here; a selection stands for that many."""
    return oneline.drop_duplicates("sampling_run")["sampling_draws"].sum()


def _sampled_mass(path: PathLike, rows: pd.DataFrame, summed: float, recomputed: bool) -> float:
    mean_mass, planned = rows["sampling_mean_mass"].iloc[0], planned_draws(rows)
    if not np.allclose(rows["sampling_mean_mass"], mean_mass, rtol=1e-9):
        raise InputError(f"{path} mixes runs with different priors at one metallicity.")
    if rows.groupby("sampling_run")["sampling_draws"].nunique().max() > 1:
        raise InputError(f"{path} mixes a run with a longer one from the same seed.")
    if len(rows) == planned or is_selection(rows, summed):
        return planned * mean_mass
    found = f"{path} holds {len(rows):,} of {planned:,} draws"
    if recomputed:
        raise InputError(
            f"{found}, and opening it with Population(metallicity=, ini_file=) erased whether "
            "the others were lost or left out. Export the selection again."
        )
    logger.warning(
        "%s: it was merged without some tasks. The weights allow for that in this file, but "
        "cannot in a selection exported from it.",
        found,
    )
    return rows["sampling_share"].sum() * mean_mass
