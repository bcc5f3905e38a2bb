"""The binaries that a replay takes from a population file, with what keeps their weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from posydon_sampling.priors.prior import Prior
from posydon_sampling.priors.stored import describes_the_birth, stored_births, stored_kicks
from posydon_sampling.replays.replay_check import (
    COMPARED_NUMBERS,
    FINAL_WORDS,
    IS_STOCK,
    KEEPS_STATES,
)
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.saved_histories import SavedHistories
from posydon_sampling.targets import Targets
from posydon_tracks.analysis.columns import NO_TEXT
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.states import FAILED_STATE
from posydon_tracks.common.populations.contents import KEEP_ALL, contents_of
from posydon_tracks.common.populations.plain_draws import FEWEST_DRAWS
from posydon_tracks.common.populations.tables import (
    INITIAL_MASSES,
    is_needed_for_weights,
    read_oneline,
    read_small_table,
    require_columns,
    require_unique_index,
)
from posydon_tracks.common.populations.tally import TALLY_DRAWS
from posydon_tracks.common.populations.weights import as_selection

TRACK_MARK = "track_unphysical_end"
"""A ``oneline`` column that only a run with track steps has."""
_BIRTH = ("S1_mass", "S2_mass", "orbital_period", "separation", "eccentricity", "time")


@dataclass(frozen=True)
class Chosen:
    """Binaries to replay.

    Attributes
    ----------
    rows : DataFrame
        Of ``oneline``. A stock file's also have their initial conditions, without a suffix.
    tables : dict of DataFrame
        The small tables of the new population file.
    is_stock : bool
        Whether they are plain draws, which repeat from stored kicks and not from random numbers.
    is_of_first_release : bool
        Whether release 0.1.0 sampled them.
    """

    rows: pd.DataFrame
    tables: Mapping[str, pd.DataFrame]
    is_stock: bool
    is_of_first_release: bool

    @classmethod
    def read(cls, path: Path, indices: Sequence[int] | None, target: Any = None) -> "Chosen":
        """Read the binaries with these `indices`, or those that meet a `target`."""
        oneline = read_oneline(path, _is_needed, texts=FINAL_WORDS)
        words = oneline.columns.intersection(FINAL_WORDS)
        oneline[words] = oneline[words].mask(oneline[words].isin(NO_TEXT))
        require_unique_index(path, oneline)
        wanted = _indices(path, oneline, indices, target)
        is_stock = "sampling_weight" not in oneline
        settings = read_small_table(path, "ini_parameters")
        if is_stock:
            rows = _stock_rows(path, oneline, wanted, settings.iloc[0])
            settings = settings.assign(**_facts_of_the_whole(path, oneline))
        else:
            require_columns(path, oneline, ["sampling_seed"])
            rows = as_selection(path, oneline, wanted)
            rows = rows.assign(**{KEEPS_STATES: rows["sampling_complete"]})
        masses = read_small_table(path, "mass_per_metallicity")
        counts = rows["metallicity"].value_counts().reindex(masses.index, fill_value=0)
        masses = masses.assign(number_of_systems=counts)
        tables = {"ini_parameters": settings, "mass_per_metallicity": masses}
        is_old = not is_stock and TALLY_DRAWS not in oneline
        return cls(rows.assign(**{IS_STOCK: is_stock}), tables, is_stock, is_old)

    def points(self, config: RunConfig, positions: np.ndarray) -> Floats:
        """Return the points from which `config` makes the binaries at these `positions`."""
        rows = self.rows.iloc[positions]
        if self.is_stock:
            return rows[list(_BIRTH)].to_numpy()
        return np.array([config.point_of(row) for _, row in rows.iterrows()])


class StockConfig(RunConfig):
    """The settings for binaries of a stock file, whose points are their initial conditions."""

    @cached_property
    def prior(self) -> Prior:
        return _StoredBirths()


class _StoredBirths(Prior):
    def __init__(self) -> None:
        self.dimensions, self.n_dim, self.n_kick_dim = _BIRTH, len(_BIRTH), 0

    def transform(self, points: Floats) -> dict[str, Floats]:
        return dict(zip(self.dimensions, points.T, strict=True))


def _is_needed(column: str) -> bool:
    is_compared = column.removesuffix("_f") in (*COMPARED_NUMBERS, TRACK_MARK)
    return is_compared or is_needed_for_weights(column) or describes_the_birth(column)


def _indices(
    path: Path, oneline: pd.DataFrame, indices: Sequence[int] | None, target: Any
) -> np.ndarray:
    if indices is None:
        is_hit = oneline.get("sampling_hit", slice(None))
        wanted = np.unique(
            oneline.index[is_hit if target is None else _hits(path, oneline, target)]
        )
    elif target is None:
        wanted = np.unique(indices)
    else:
        raise InputError("Choose the binaries by their indices or by a target, not by both.")
    if not len(wanted):
        raise InputError(f"{path} has no hits." if indices is None else "Give a binary's index.")
    if wanted.dtype.kind not in "iu":
        raise InputError("The index of a binary is a whole number.")
    if len(absent := np.setdiff1d(wanted, oneline.index)):
        raise InputError(f"{path} has no binary with index {absent[0]}.")
    return wanted


def _hits(path: Path, oneline: pd.DataFrame, target: Any) -> np.ndarray:
    """Mark the binaries whose saved rows meet any target, even if they failed later."""
    if not np.all(oneline.get("sampling_complete", True)):
        raise InputError(f"A target cannot choose from {path}, which was not run with {KEEP_ALL}.")
    is_hit = np.zeros(len(oneline), bool)
    for verdict in SavedHistories.read(path, oneline.index, Targets(target)).verdicts:
        if isinstance(verdict, InputError):
            raise verdict
        is_hit |= verdict.hits[:, 0]
    return is_hit


def _stock_rows(
    path: Path, oneline: pd.DataFrame, wanted: np.ndarray, settings: Mapping[str, Any]
) -> pd.DataFrame:
    if settings["orbital_scheme"] not in ("period", "separation"):
        raise InputError(f"{path} is importance-sampled but has lost its sampling_weight.")
    rows = oneline.loc[wanted]
    require_columns(path, rows, [*INITIAL_MASSES, "eccentricity_i", "time_i", "FAILED"])
    if stored_kicks(rows) is None:
        raise InputError(
            f"{path} lacks the natal kicks of a star (the four natal_kick_* of its scalar_names), "
            "so its binaries cannot be repeated. `posydon-tracks add` needs no kicks."
        )
    births = stored_births(path, rows, settings["orbital_scheme"] == "period")
    if "state_f" in rows:  # In any other binary, a heavier star 2 was given so in a list.
        is_in_order = ~rows["state_f"].isin(["merged", FAILED_STATE]) & (rows["S2_mass_i"] > 0)
        births.loc[is_in_order, ["S1_mass", "S2_mass"]] = rows.loc[
            is_in_order, INITIAL_MASSES
        ].values
    is_whole = len(rows) == len(oneline) and not any(
        contents.is_selection for contents in contents_of(path, oneline)
    )
    # Binaries that were chosen for their fates would no longer add up to the rate of those.
    more = {"sampling_index": rows.index, "sampling_seed": 0, KEEPS_STATES: not is_whole}
    return rows.join(births).assign(sampling_complete=True, **more)


def _facts_of_the_whole(path: Path, oneline: pd.DataFrame) -> dict[str, Any]:
    """Return the ``ini_parameters`` that tell a part of a stock file what only the whole shows."""
    facts: dict[str, Any] = {}
    for contents in contents_of(path, oneline):
        try:
            _ = contents.simulated_mass
            contents.require_population("")
        except InputError:
            if max(len(contents.oneline), contents.settings["number_of_binaries"]) >= FEWEST_DRAWS:
                facts["read_samples_from_file"] = True
        if not contents.is_selection:  # Several runs may have been joined.
            n_before = facts.get("number_of_binaries", 0)
            facts["number_of_binaries"] = max(len(contents.oneline), n_before)
    return facts
