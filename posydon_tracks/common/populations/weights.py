"""What each row of a POSYDON population file stands for, per solar mass of stars formed."""

import numpy as np
import pandas as pd

from posydon_tracks.common.files import PathLike
from posydon_tracks.common.populations.contents import contents_of, planned_draws
from posydon_tracks.common.populations.tables import (
    INITIAL_MASSES,
    is_needed_for_weights,
    read_oneline,
)
from posydon_tracks.common.populations.tally import tally_columns


def weights_per_solar_mass(path: PathLike, within_target: bool = False) -> pd.Series:
    """Return how many such systems form per solar mass, for each binary of a population.

    Parameters
    ----------
    path : path
        A population file: plain or importance-sampled, whole or made by ``export_selection``.
    within_target : bool
        Accept a run that kept the histories of hits only: all that you count are among its hits.

    Returns
    -------
    Series, indexed like ``oneline``
        Per Msun formed within the simulated ranges, at the binary's own metallicity.
    """
    oneline = read_oneline(path, is_needed_for_weights)
    weights = np.empty(len(oneline))
    for contents in contents_of(path, oneline):
        weights[oneline["metallicity"] == contents.metallicity] = contents.per_simulated_mass()
        contents.require_population("Per mass of these very binaries, each has 1 / simulated_mass.")
        contents.require_all_histories(within_target)
    return pd.Series(weights, oneline.index, name="weight_per_solar_mass")


def as_selection(path: PathLike, oneline: pd.DataFrame, indices: np.ndarray) -> pd.DataFrame:
    """Return rows of a sampled file that keep their weights per Msun beside its mass table.

    That takes a factor if the file lacks tasks, or holds runs of which no binary is chosen.
    """
    parts = []
    for contents in contents_of(path, oneline):
        rows = contents.oneline[contents.oneline.index.isin(indices)]
        if rows.empty:
            continue
        factor = planned_draws(rows) * rows["sampling_mean_mass"].iloc[0] / contents.simulated_mass
        scaled = {name: factor * rows[name] for name in ("sampling_weight", "sampling_share")}
        by_run = rows[INITIAL_MASSES].sum(axis=1).groupby(rows["sampling_run"]).sum()
        drawn_mass = rows["sampling_run"].map(by_run / by_run.sum() * contents.evolved_mass)
        parts.append(rows.assign(**scaled, **tally_columns(rows["sampling_draws"], drawn_mass)))
    return pd.concat(parts).loc[indices]
