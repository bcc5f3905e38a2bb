"""An importance-sampled population file, read without POSYDON."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from posydon_sampling.draws.result import Result
from posydon_tracks.base.errors import InputError
from posydon_tracks.base.files import PathLike
from posydon_tracks.populations.tables import read_oneline, require_columns
from posydon_tracks.populations.weights import (
    is_needed_for_weights,
    per_simulated_mass,
    simulated_masses,
)

HIT_PREFIX = "sampling_hit_"
LIKELIHOOD_PREFIX = "sampling_likelihood_"
POINT_PREFIX = "sampling_u_"


@dataclass(frozen=True)
class SampledPopulation:
    """The draws of one metallicity in a population file.

    Attributes
    ----------
    metallicity : float
        In solar units.
    oneline : DataFrame
        The sampling columns, initial conditions, kicks and ``FAILED``, by binary index.
    simulated_mass : float
        The mass of stars, in Msun within the simulated ranges, that all draws stand for.
    """

    metallicity: float
    oneline: pd.DataFrame
    simulated_mass: float

    @property
    def targets(self) -> list[str]:
        """The names of the targets that the run was steered to."""
        return self._names(HIT_PREFIX)

    @property
    def dimensions(self) -> list[str]:
        """What each coordinate of ``result.points`` decides."""
        return self._names(POINT_PREFIX)

    @property
    def mean_mass(self) -> float:
        """The prior's mean system mass in Msun; a rate over it is a rate per solar mass."""
        return float(self.oneline["sampling_mean_mass"].iloc[0])

    @property
    def weights_per_solar_mass(self) -> pd.Series:
        """How many such systems form per Msun within the simulated ranges, for each row."""
        return per_simulated_mass(self.oneline, self.simulated_mass)

    @property
    def is_selection(self) -> bool:
        """Whether ``export_selection`` left draws out."""
        return self._missing_share > 1e-10 * self.simulated_mass / self.mean_mass

    @cached_property
    def result(self) -> Result:
        """Rate, error and weights. Draws left out of a selection follow as weightless misses."""
        rows, n_missing = self.oneline, 0
        if self.is_selection:
            n_missing = round(self.simulated_mass / self.mean_mass) - len(rows)

        def padded(values: pd.Series | pd.DataFrame, filler: float = 0) -> np.ndarray:
            array = values.to_numpy()
            return np.concatenate([array, np.full((n_missing, *array.shape[1:]), filler)])

        likelihood = pd.DataFrame(
            {
                name: rows.get(LIKELIHOOD_PREFIX + name, rows[HIT_PREFIX + name])
                for name in self.targets
            },
            dtype=float,
        )
        return Result(
            padded(rows[[POINT_PREFIX + name for name in self.dimensions]], np.nan),
            padded(rows[[HIT_PREFIX + name for name in self.targets]]),
            padded(rows["sampling_weight"]),
            padded(rows["sampling_share"], self._missing_share / max(n_missing, 1)),
            padded(rows["sampling_generation"]),
            padded(rows["FAILED"]),
            padded(likelihood),
            self.targets,
        )

    @property
    def _missing_share(self) -> float:
        return self.simulated_mass / self.mean_mass - self.oneline["sampling_share"].sum()

    def _names(self, prefix: str) -> list[str]:
        return [name.removeprefix(prefix) for name in self.oneline if name.startswith(prefix)]


def file_stem(metallicity: float) -> str:
    """Return how POSYDON begins a metallicity's file names, such as ``'1e+00_Zsun'``."""
    return f"{metallicity:.1e}_Zsun".replace(".0", "")


def read_population(path: PathLike) -> list[SampledPopulation]:
    """Read an importance-sampled population file.

    Parameters
    ----------
    path : path
        Written under the ini hook, by ``posydon-sampling run`` or by ``export_selection``.

    Returns
    -------
    list of SampledPopulation
        One for each metallicity, in rising order.
    """
    oneline = read_oneline(path, _describes_the_draw)
    if "sampling_weight" not in oneline:
        raise InputError(f"{path} is not importance-sampled: it has no sampling_weight column.")
    require_columns(path, oneline, ["sampling_generation", "FAILED"])
    masses = simulated_masses(path, oneline)
    return [
        SampledPopulation(metallicity, rows, masses[metallicity])
        for metallicity, rows in oneline.groupby("metallicity")
    ]


def _describes_the_draw(column: str) -> bool:
    initial = ("orbital_period_i", "separation_i", "eccentricity_i", "time_i", "FAILED")
    return is_needed_for_weights(column) or column in initial or "_natal_kick_" in column
