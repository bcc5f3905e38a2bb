"""What each binary of a population counts for in a luminosity function."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from posydon_tracks.analysis.chunks import Chunk
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.checks import require_known, require_number
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.physics.birth import ALL_STARS, BirthDistribution
from posydon_tracks.common.populations.contents import KEEP_ALL, Contents, read_contents
from posydon_tracks.common.populations.tables import open_population, require_unique_index
from posydon_tracks.common.weighted_sum import weight_of_unseen

MASSES = ("formed", "simulated")


@dataclass(frozen=True)
class Weighting:
    """Systems per Msun by binary index, and how long the binaries were followed.

    `unseen_weight` is that of a binary of a kind that was never drawn.
    All binaries stop at `time_limit`. Under POSYDON's constant star formation, `birth_span` is
    that too, and the births are spread evenly over it. `partial_is_dark` says that a history
    with dropped rows is known to hold no X-ray binary.
    """

    weights: pd.Series
    unseen_weight: float
    time_limit: float = np.inf
    birth_span: float | None = None
    partial_is_dark: bool = False

    def weights_of(self, chunk: Chunk) -> Floats:
        """Return the weight of each binary of a chunk."""
        if chunk.is_partial.any() and not self.partial_is_dark:
            raise InputError(
                "The sampler dropped rows of this history. Pass the population file itself, or run "
                f"with {KEEP_ALL}."
            )
        weights = self.weights.reindex(chunk.index[chunk.first_rows])
        for index in weights.index[weights.isna()]:
            raise InputError(f"Binary {index} has a history but no weight.")
        return weights.to_numpy(dtype=float)

    def require_ages(self, first: float, last: float) -> None:
        """Refuse ages that no binary reaches."""
        if last > self.time_limit or first == self.birth_span:
            raise InputError(
                f"No binary reaches an age of {last:.3g} yr: max_simulation_time is "
                f"{self.time_limit:.3g} yr. Raise it, or ask for less."
            )

    def time_weight(self, first: float, last: float) -> Callable[[Floats, Floats], Floats]:
        """Return what the time between two ages counts for: years, or 1 for a single age.

        It is divided by the share of the binaries that were followed to that age.
        """
        span = self.birth_span
        if first == last:
            return lambda start, _: 1 / (1 - start / (span or np.inf))
        if span is None:
            return lambda start, end: end - start
        return lambda start, end: span * np.log1p((end - start) / (span - end).clip(1e-9 * span))


def table_weighting(weights: pd.Series | None) -> Weighting:
    """Return the weighting of a history table, which knows no weights of its own."""
    if weights is None:
        raise InputError(
            "A history table does not say how much mass was formed. Pass the population file, "
            "or weights per solar mass."
        )
    return Weighting(_checked(weights), weight_of_unseen(weights))


def _checked(weights: pd.Series) -> pd.Series:
    if not (isinstance(weights, pd.Series) and weights.index.is_unique):
        raise InputError("The weights must be a pandas Series with each binary index once.")
    if not (pd.api.types.is_numeric_dtype(weights) and weights.between(0, 1e300).all()):
        raise InputError("The weights must be finite numbers, 0 or more.")
    return weights


def file_weighting(
    path: PathLike,
    per: str,
    binary_fraction: float,
    metallicity: float | None,
    weights: pd.Series | None,
    selection_is_complete: bool,
) -> Weighting:
    """Return the weighting of a population file, refusing one that lacks X-ray binaries."""
    require_known(per, MASSES, "mass to count per")
    require_number(binary_fraction, "binary_fraction", above=0, at_most=1)
    with open_population(path, "history", "mass_per_metallicity", "ini_parameters"):
        pass
    held = {contents.metallicity: contents for contents in read_contents(path)}
    everyone = pd.concat([contents.oneline[[]] for contents in held.values()])
    require_unique_index(path, everyone)
    chosen = held[_metallicity(pd.Index(held), metallicity)]
    chosen.require_xray_binaries(selection_is_complete)

    if weights is not None:
        weights = _checked(weights).reindex(chosen.oneline.index)
    elif per == "formed":
        galaxy = {**ALL_STARS, "binary_fraction_const": binary_fraction}
        weights = chosen.per_mass_formed(BirthDistribution(galaxy, drawn=False))
        # Single stars never shine, so their weights say nothing about an X-ray binary not drawn.
        weights *= chosen.oneline["orbital_period_i"].notna()
    else:
        weights = chosen.per_simulated_mass()
    limit, star_formation = (
        chosen.settings["max_simulation_time"],
        chosen.settings["star_formation"],
    )
    constant = star_formation.lower() == "constant" and _births_fill(chosen.oneline, limit)
    return Weighting(
        weights.reindex(everyone.index, fill_value=0.0),
        _unseen_weight(chosen, weights.fillna(0.0)),
        limit,
        limit if constant else None,
        partial_is_dark=chosen.is_sampled,
    )


def _unseen_weight(contents: Contents, weights: pd.Series) -> float:
    if not (contents.is_sampled and contents.is_selection):
        return weight_of_unseen(weights)
    rows = contents.oneline
    return weight_of_unseen(weights, weights * rows["sampling_share"] / rows["sampling_weight"])


def _births_fill(oneline: pd.DataFrame, span: float) -> bool:
    """Say whether births run from 0 to `span`; a file does not save min_time and max_time."""
    if "time_i" not in oneline:
        return True
    births = oneline["time_i"] / span
    if "sampling_u_birth_time" in oneline:
        return bool(np.allclose(births, oneline["sampling_u_birth_time"], atol=1e-6))
    filled, n = births.max() - births.min(), births.nunique()
    return bool(filled > 0.95 or n * filled ** (n - 1) > 1e-6)


def _metallicity(held: pd.Index, asked: float | None) -> float:
    if asked is not None:
        require_number(asked, "The metallicity", above=0)
    matches = held if asked is None else held[np.isclose(held, asked, rtol=1e-6, atol=0)]
    if len(matches) != 1:
        listed = ", ".join(f"{value:g}" for value in held)
        raise InputError(f"Choose one of the file's metallicities: {listed}.")
    return matches[0]
