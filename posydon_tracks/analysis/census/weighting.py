"""What each binary of a population counts for in a census, and how long it was followed."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from posydon_tracks.analysis.census.question import Scope
from posydon_tracks.analysis.chunks import Chunk, Source
from posydon_tracks.common.arrays import Floats, Mask
from posydon_tracks.common.checks import require_known, require_number
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.physics.birth import BirthDistribution, all_stars
from posydon_tracks.common.populations.contents import KEEP_ALL, Contents, read_contents
from posydon_tracks.common.populations.tables import (
    INITIAL_MASSES,
    is_needed_for_weights,
    open_population,
    require_unique_index,
)
from posydon_tracks.common.weighted_sum import weight_of_unseen

MASSES = ("formed", "simulated")
_SAME_METALLICITY = 1e-6
_LEAST_FOLLOWED = 1e-9


@dataclass(frozen=True)
class Weighting:
    """The binaries of one metallicity of a `source`, which holds those of `everyone`.

    Attributes
    ----------
    weights : Series
        Systems per Msun, by binary index.
    unseen_weight : float
        That of a binary of a kind that was never drawn.
    mass_shares : Series or None
        Each binary's share of the mass that the weights are divided by, if that is the draws' own.
    time_limit : float
        All binaries stop at this time.
    birth_span : float or None
        Under POSYDON's constant star formation, the births are spread evenly up to the limit.
    partial_is_dark : bool
        A history with dropped rows is known to add nothing.
    """

    source: Source
    everyone: pd.Index
    weights: pd.Series
    unseen_weight: float
    metallicity: float = np.nan
    mass_shares: pd.Series | None = None
    time_limit: float = np.inf
    birth_span: float | None = None
    partial_is_dark: bool = False

    def weights_of(self, chunk: Chunk) -> Floats:
        """Return the weight of each binary of a chunk; 0 for those of another metallicity."""
        if chunk.is_partial.any() and not self.partial_is_dark:
            raise InputError(
                "The sampler dropped rows of this history. Pass the population file itself, or run "
                f"with {KEEP_ALL}."
            )
        index = chunk.index[chunk.first_rows]
        weights = self.weights.reindex(index, fill_value=0.0).to_numpy(dtype=float)
        for binary in index[np.isnan(weights) | (self.everyone.get_indexer(index) < 0)]:
            raise InputError(f"Binary {binary} has a history but no weight.")
        return weights

    def require_ages(self, first: float, last: float) -> None:
        """Refuse a range of ages, or an age, that no binary reaches."""
        if last > self.time_limit or first == self.birth_span:
            raise InputError(
                f"No binary reaches an age of {last:.3g} yr: max_simulation_time is "
                f"{self.time_limit:.3g} yr. Raise it, or ask for less."
            )

    def require_followed(self, chunk: Chunk, counted: Mask, age: float) -> None:
        """Refuse a `counted` binary that was stopped before `age`, unless births allow for that."""
        if self.birth_span is not None:
            return
        reached = chunk["age"][chunk.last_rows]
        too_young = counted & chunk.reached_time_limit & (reached < age * (1 - 1e-9))
        if too_young.any():
            raise InputError(
                f"Binary {chunk.index[chunk.first_rows][too_young][0]} was stopped at an age of "
                f"{reached[too_young][0]:.3g} yr, before the {age:.3g} yr asked for. Raise "
                "max_simulation_time, or ask for less."
            )

    def share_followed(self, age: Floats) -> Floats | float:
        """Return the share of the binaries that were born early enough to reach each age."""
        return 1.0 if self.birth_span is None else (1 - age / self.birth_span).clip(_LEAST_FOLLOWED)


def read_weightings(
    populations: Source | Iterable[PathLike],
    scope: Scope,
    per: str,
    binary_fraction: float,
    metallicity: float | None,
    weights: pd.Series | None,
    just_one: bool = False,
) -> list[Weighting]:
    """Return the weighting of each metallicity in rising order, or of the one that is asked for."""
    require_known(per, MASSES, "mass to count per")
    require_number(binary_fraction, "binary_fraction", above=0, at_most=1)
    if isinstance(populations, pd.DataFrame):
        if weights is None:
            raise InputError(
                "A history table does not say how much mass was formed. Pass the population file, "
                "or weights per solar mass."
            )
        return [Weighting(populations, _checked(weights).index, weights, weight_of_unseen(weights))]
    is_one = isinstance(populations, str | os.PathLike) or not isinstance(populations, Iterable)
    paths: list = [populations] if is_one else list(populations)  # type: ignore[arg-type]
    if not paths or (weights is not None and len(paths) > 1):
        raise InputError("Name one population file or more; with `weights`, just one.")
    if metallicity is not None:
        require_number(metallicity, "The metallicity", above=0)
    found, held = [], []
    for path in paths:
        with open_population(path, "history", "mass_per_metallicity", "ini_parameters"):
            pass
        parts = read_contents(path, _is_needed)
        everyone = pd.concat([contents.oneline[[]] for contents in parts])
        require_unique_index(path, everyone)
        held += [contents.metallicity for contents in parts]
        if just_one and metallicity is None and len(held) > 1:
            raise _choose_metallicity(held)
        for contents in parts:
            if metallicity is None or _is_same(contents.metallicity, metallicity):
                scope.require_answerable(contents)
                own = _weights(contents, scope, per, binary_fraction, weights)
                found.append(_weighting(contents, everyone.index, own, weights is None))
    if not found:
        raise _choose_metallicity(held)
    found.sort(key=lambda weighting: weighting.metallicity)
    for one, other in pairwise(found):
        if _is_same(one.metallicity, other.metallicity):
            raise InputError(
                f"{one.source} and {other.source} both hold {one.metallicity:g} Zsun. Name one "
                "population for each metallicity."
            )
    return found


def _choose_metallicity(held: Iterable[float]) -> InputError:
    listed = ", ".join(f"{value:g}" for value in sorted(held))
    return InputError(f"Choose one of the file's metallicities: {listed}.")


def _is_same(metallicity: float, other: float) -> bool:
    return abs(metallicity - other) <= _SAME_METALLICITY * other


def _is_needed(column: str) -> bool:
    """Leave out the draws' coordinates, which would take most of the memory."""
    is_coordinate = column.startswith("sampling_u_") and column != "sampling_u_birth_time"
    return is_needed_for_weights(column) and not is_coordinate


def _checked(weights: pd.Series) -> pd.Series:
    if not (isinstance(weights, pd.Series) and weights.index.is_unique):
        raise InputError("The weights must be a pandas Series with each binary index once.")
    if not (pd.api.types.is_numeric_dtype(weights) and weights.between(0, 1e300).all()):
        raise InputError("The weights must be finite numbers, 0 or more.")
    return weights


def _weights(
    contents: Contents, scope: Scope, per: str, binary_fraction: float, given: pd.Series | None
) -> pd.Series:
    if given is not None:
        return _checked(given).reindex(contents.oneline.index)
    if per == "simulated":
        return contents.per_simulated_mass()
    galaxy = BirthDistribution(all_stars(contents.settings, binary_fraction), drawn=False)
    return contents.per_mass_formed(galaxy) * scope.possible_binaries(contents)


def _weighting(
    contents: Contents, everyone: pd.Index, weights: pd.Series, per_own_mass: bool
) -> Weighting:
    rows, limit = contents.oneline, contents.settings["max_simulation_time"]
    constant = contents.settings["star_formation"].lower() == "constant"
    known, shares, mass_shares = weights.fillna(0.0), None, None
    if contents.is_sampled and contents.is_selection:
        shares = known * rows["sampling_share"] / rows["sampling_weight"]
    elif per_own_mass and not (contents.is_sampled or contents.is_selection):
        mass_shares = rows[INITIAL_MASSES].sum(axis=1) / contents.simulated_mass
    return Weighting(
        contents.path,
        everyone,
        weights,
        weight_of_unseen(known, shares),
        contents.metallicity,
        mass_shares,
        limit,
        limit if constant and _births_fill(rows, limit) else None,
        partial_is_dark=contents.is_sampled,
    )


def _births_fill(oneline: pd.DataFrame, span: float) -> bool:
    """Say whether births run from 0 to `span`; a file does not save min_time and max_time."""
    if "time_i" not in oneline:
        return True
    births = oneline["time_i"] / span
    if "sampling_u_birth_time" in oneline:
        return bool(np.allclose(births, oneline["sampling_u_birth_time"], atol=1e-6))
    filled, n = births.max() - births.min(), births.nunique()
    return bool(filled > 0.95 or n * filled ** (n - 1) > 1e-6)
