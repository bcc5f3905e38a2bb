"""What each binary of a population counts for in a luminosity function."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from posydon_tracks.base.arrays import Floats
from posydon_tracks.base.checks import require_known, require_number
from posydon_tracks.base.errors import InputError
from posydon_tracks.base.files import PathLike
from posydon_tracks.histories.chunks import Chunk
from posydon_tracks.populations.formed_mass import require_plain_draws, simulated_per_formed
from posydon_tracks.populations.tables import (
    open_population,
    read_oneline,
    require_columns,
    require_unique_index,
)
from posydon_tracks.populations.weights import (
    is_needed_for_weights,
    is_selection,
    per_simulated_mass,
    simulated_masses,
)

MASSES = ("formed", "simulated")
_INITIAL = ["S1_mass_i", "S2_mass_i", "orbital_period_i"]
_KEEP_ALL = "Run it with target = 'XRB', or with keep_histories = 'all'."


@dataclass(frozen=True)
class Census:
    """Systems per Msun by binary index, and how long the binaries were followed.

    All binaries stop at `time_limit`. Under POSYDON's constant star formation, `birth_span` is
    that too, and the births are spread evenly over it. `partial_is_dark` says that a history
    with dropped rows is known to hold no X-ray binary.
    """

    weights: pd.Series
    time_limit: float = np.inf
    birth_span: float | None = None
    partial_is_dark: bool = False

    def weights_of(self, chunk: Chunk) -> Floats:
        """Return the weight of each binary of a chunk."""
        if chunk.is_partial.any() and not self.partial_is_dark:
            raise InputError(f"The sampler dropped rows of this history. {_KEEP_ALL}")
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

    def exposure(self, first: float, last: float) -> Callable[[Floats, Floats], Floats]:
        """Return what the time between two ages counts for: years, or 1 for a single age.

        It is divided by the share of the binaries that were followed to that age.
        """
        span = self.birth_span
        if first == last:
            return lambda start, _: 1 / (1 - start / (span or np.inf))
        if span is None:
            return lambda start, end: end - start
        return lambda start, end: span * np.log1p((end - start) / (span - end).clip(1e-9 * span))


def frame_census(weights: pd.Series | None) -> Census:
    """Return the census of a history table, which knows no weights of its own."""
    if weights is None:
        raise InputError(
            "A history table does not say how much mass was formed. Pass the population file, "
            "or weights per solar mass."
        )
    return Census(_checked(weights))


def _checked(weights: pd.Series) -> pd.Series:
    if not (isinstance(weights, pd.Series) and weights.index.is_unique):
        raise InputError("The weights must be a pandas Series with each binary index once.")
    if not (pd.api.types.is_numeric_dtype(weights) and weights.between(0, 1e300).all()):
        raise InputError("The weights must be finite numbers, 0 or more.")
    return weights


def read_census(
    path: PathLike,
    per: str,
    binary_fraction: float,
    metallicity: float | None,
    weights: pd.Series | None,
    selection_is_complete: bool,
) -> Census:
    """Return the census of a population file, refusing one that lacks X-ray binaries."""
    require_known(per, MASSES, "mass to count per")
    require_number(binary_fraction, "binary_fraction", above=0, at_most=1)
    with open_population(path, "history", "mass_per_metallicity", "ini_parameters") as store:
        settings = store["ini_parameters"].iloc[0]
        drawn_mass = store["mass_per_metallicity"]["simulated_mass"]
    wanted = [*_INITIAL, "time_i"]
    oneline = read_oneline(path, lambda name: is_needed_for_weights(name) or name in wanted)
    require_columns(path, oneline, _INITIAL)
    require_unique_index(path, oneline)

    masses = simulated_masses(path, oneline)
    metallicity = _metallicity(masses.index, metallicity)
    chosen = oneline[oneline["metallicity"] == metallicity]
    if dropped := np.sum(chosen.get("sampling_xrb_dropped", 0)):
        raise InputError(
            f"{path} lacks the histories of {dropped:,} binaries that were, or could have become, "
            f"X-ray binaries. {_KEEP_ALL}"
        )
    is_part = is_selection(chosen, drawn_mass[metallicity])
    if is_part and not selection_is_complete:
        raise InputError(
            f"{path} is a selection from a larger population. Use the whole file; or, if every "
            "binary that was ever an X-ray binary is in it, say selection_is_complete."
        )

    if weights is not None:
        weights = _checked(weights).reindex(chosen.index)
    else:
        weights = per_simulated_mass(chosen, masses[metallicity])
        if per == "formed":
            weights *= simulated_per_formed(chosen, settings, binary_fraction)
            if not is_part and "sampling_weight" not in chosen:
                require_plain_draws(chosen, settings)
    limit = settings["max_simulation_time"]
    constant = settings["star_formation"].lower() == "constant" and _births_fill(chosen, limit)
    return Census(
        weights.reindex(oneline.index, fill_value=0.0),
        limit,
        limit if constant else None,
        "sampling_xrb_dropped" in oneline,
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


def _metallicity(held: pd.Index, asked: float | None) -> float:
    if asked is not None:
        require_number(asked, "The metallicity", above=0)
    matches = held if asked is None else held[np.isclose(held, asked, rtol=1e-6, atol=0)]
    if len(matches) != 1:
        listed = ", ".join(f"{value:g}" for value in held)
        raise InputError(f"Choose one of the file's metallicities: {listed}.")
    return matches[0]
