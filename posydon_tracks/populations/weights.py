"""What each row of a POSYDON population file stands for, per solar mass of stars formed."""

import logging
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from posydon_tracks.base.errors import InputError
from posydon_tracks.base.files import PathLike, naming_damage, open_hdf5
from posydon_tracks.histories.chunks import record_columns

logger = logging.getLogger(__name__)

PREFIX = "sampling_"
_INITIAL_MASSES = ["S1_mass_i", "S2_mass_i"]
_OF_A_DRAW = ("run", "index", "draws", "mean_mass", "share")
_CHUNK_ROWS = 20_000


def weights_per_solar_mass(path: PathLike) -> pd.Series:
    """Return how many such systems form per solar mass, for each row of ``oneline``.

    The mass is that formed within the simulated ranges, at the row's own metallicity. The
    file may be plain or importance-sampled, whole or made by ``export_selection``.
    """
    oneline = read_oneline(path, is_needed_for_weights)
    mass = oneline["metallicity"].map(simulated_masses(path, oneline))
    return (oneline.get("sampling_weight", 1.0) / mass).rename("weight_per_solar_mass")


def is_needed_for_weights(column: str) -> bool:
    """Tell whether `simulated_masses` or a weight may read this ``oneline`` column."""
    return column.startswith(PREFIX) or column in ("metallicity", *_INITIAL_MASSES)


def read_oneline(path: PathLike, keep: Callable[[str], bool]) -> pd.DataFrame:
    """Return the numeric and boolean columns of the ``oneline`` table that `keep` accepts."""
    with open_hdf5(path) as file, naming_damage(path):
        for table in ("oneline", "mass_per_metallicity"):
            if table not in file:
                raise InputError(f"{path} is not a POSYDON population: it has no {table} table.")
    with naming_damage(path), pd.HDFStore(path, "r") as store:
        layout = store.select("oneline", stop=0).select_dtypes(["number", "bool"])
        require_columns(path, layout, ["metallicity"])
        layout = layout[list(filter(keep, layout.columns))]
        storer, chunks = store.get_storer("oneline"), []
        if not storer.is_table:  # Saved again with `to_hdf`.
            return store["oneline"][layout.columns]
        # Raw records, since `select` would first decode all the text columns.
        for start in range(0, storer.nrows, _CHUNK_ROWS):
            records = storer.table.read(start, start + _CHUNK_ROWS)
            index = pd.Index(records["index"].copy(), name=layout.index.name)
            columns = record_columns(storer, records)
            chunks.append(pd.DataFrame({name: columns[name] for name in layout}, index))
    return pd.concat(chunks or [layout]).astype(layout.dtypes)


def require_columns(path: PathLike, oneline: pd.DataFrame, names: Iterable[str]) -> None:
    """Raise `InputError` unless the ``oneline`` table of `path` has these columns."""
    for name in names:
        if name not in oneline:
            raise InputError(f"The oneline table of {path} has no column {name!r}.")


def read_small_table(path: PathLike, name: str) -> pd.DataFrame:
    """Return a whole table of a population file, such as ``ini_parameters``."""
    with naming_damage(path):
        return pd.read_hdf(path, name)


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

    require_columns(path, oneline, [*_INITIAL_MASSES, *(PREFIX + name for name in _OF_A_DRAW)])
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


def _sampled_mass(path: PathLike, rows: pd.DataFrame, summed: float, recomputed: bool) -> float:
    runs = rows.drop_duplicates("sampling_run")
    mean_mass, planned = runs["sampling_mean_mass"].iloc[0], runs["sampling_draws"].sum()
    if not np.allclose(runs["sampling_mean_mass"], mean_mass, rtol=1e-9):
        raise InputError(f"{path} mixes runs with different priors at one metallicity.")
    if rows.groupby("sampling_run")["sampling_draws"].nunique().max() > 1:
        raise InputError(f"{path} mixes a run with a longer one from the same seed.")
    is_selection = np.nansum(rows[_INITIAL_MASSES]) < summed * (1 - 1e-10)
    if len(rows) == planned or is_selection:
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
