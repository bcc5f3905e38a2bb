"""An importance-sampled population file, read without POSYDON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, takewhile
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from posydon_sampling import misses
from posydon_sampling.core.record import side_by_side
from posydon_sampling.core.result import Result
from posydon_sampling.priors.prior import unmarked
from posydon_tracks.common.checks import require_known, require_whole
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.physics.birth import MASS_FUNCTIONS, BirthDistribution, all_stars
from posydon_tracks.common.populations.contents import KEEP_ALL, Contents, read_contents
from posydon_tracks.common.populations.tables import is_needed_for_weights, require_columns
from posydon_tracks.common.weighted_sum import FEWEST_EFFECTIVE, effective_size
from posydon_tracks.ini.stock_sections import POPULATION_KEYS

HIT_PREFIX = "sampling_hit_"
LIKELIHOOD_PREFIX = "sampling_likelihood_"
POINT_PREFIX = "sampling_u_"
_PARAMETER_KEYS = (
    *POPULATION_KEYS, *MASS_FUNCTIONS, "q_min", "q_max", "mass_ratio_slope", "power_law_slope",
    "metallicity", "posydon_version",
)  # fmt: skip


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
    contents : Contents
        Says what the file can answer.
    """

    metallicity: float
    oneline: pd.DataFrame
    simulated_mass: float
    contents: Contents = field(repr=False)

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
        return self.contents.per_simulated_mass()

    @property
    def is_selection(self) -> bool:
        """Whether ``export_selection`` left draws out."""
        return self.contents.is_selection

    @cached_property
    def result(self) -> Result:
        """Rate, error and weights. Draws left out of a selection follow as weightless misses."""
        rows, n_missing = self.oneline, 0
        if self.is_selection:
            n_missing = round(self.simulated_mass / self.mean_mass) - len(rows)

        def padded(values: ArrayLike, filler: float = 0) -> np.ndarray:
            array = np.asarray(values)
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
            padded(side_by_side("worth", [self._worth(name)[:, None] for name in self.targets])),
        )

    def nearest_misses(self, n: int = 10, target: str | None = None) -> pd.DataFrame:
        """Return the binaries that came nearest to an observed system without matching it.

        Parameters
        ----------
        n : int
            How many, at most.
        target : str, optional
            By default the first observed system.

        Returns
        -------
        DataFrame
            By binary index, the nearest first. Each measured or limited column says, in its own
            unit, how far it lies above (or, if negative, below) its range at the nearest moment.
            ``distance`` adds these up as relative differences.
        """
        if target is None:
            target = [*self._names(misses.DISTANCE_PREFIX), *self.targets][0]
        require_known(target, self.targets, "target")
        return misses.nearest_misses(self.oneline, target, require_whole(n, "n", 1))

    def describe_misses(self) -> str:
        """Return the nearest misses of each observed system that has few effective hits."""
        return "\n".join(
            misses.describe_misses(self.oneline, name)
            for name in self._names(misses.DISTANCE_PREFIX)
            if effective_size(self.result.target(name).posterior_weights) < FEWEST_EFFECTIVE
        )

    def _worth(self, target: str) -> np.ndarray:
        names = (worth_column(target, place) for place in count())
        return self.oneline[list(takewhile(self.oneline.__contains__, names))].to_numpy(float)

    @property
    def _missing_share(self) -> float:
        return self.simulated_mass / self.mean_mass - self.oneline["sampling_share"].sum()

    def _names(self, prefix: str) -> list[str]:
        return [name.removeprefix(prefix) for name in self.oneline if name.startswith(prefix)]


def worth_column(target: str, place: int) -> str:
    """Return the name of the column that holds the hits' worth in one bin of a target."""
    return f"sampling_worth_{target}_{place}"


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
    populations = []
    for contents in read_contents(path, _describes_the_draw):
        if not contents.is_sampled:
            raise InputError(f"{path} is not importance-sampled: it has no sampling_weight column.")
        rows, mass = contents.oneline, contents.simulated_mass
        require_columns(path, rows, ["sampling_generation", "FAILED"])
        populations.append(SampledPopulation(contents.metallicity, rows, mass, contents))
    return populations


def wanted_population(
    given: Any, simulated: Mapping[str, Any]
) -> tuple[dict[str, Any], BirthDistribution | None]:
    """Return what ``population_parameters = given`` means; None stands for the run's own prior."""
    is_own = isinstance(given, str) and given == "simulated"
    if not (is_own or isinstance(given, Mapping | None)):
        raise InputError(f"population_parameters must be a dict or 'simulated', not {given!r}.")
    parameters = dict(simulated if is_own else all_stars(simulated) if given is None else given)
    parameters["orbital_scheme"] = unmarked(parameters.get("orbital_scheme", "period"))
    if is_own:
        return parameters, None
    try:
        for key in parameters:
            require_known(key, _PARAMETER_KEYS, "key")
        return parameters, BirthDistribution(parameters, drawn=False)
    except InputError as error:
        raise InputError(f"population_parameters: {error}") from None


def require_countable(
    populations: Sequence[SampledPopulation], events: pd.Index, name: str, within_target: bool
) -> None:
    """Refuse a transient population whose `events` would not add up to its rate."""
    for population in populations:
        population.contents.require_all_histories(within_target)
    lacks_rows = pd.concat([population.contents.lacks_rows for population in populations])
    if not events.isin(lacks_rows.index).all() or _is_renumbered(events, lacks_rows.index):
        raise InputError(
            f"The rows of {name!r} are not indexed by binary index, so their weights are unknown. "
            "Keep the index, with its name binary_index, in the selection function."
        )
    if len(outside := events[events.isin(lacks_rows.index[lacks_rows])]):
        raise InputError(
            f"{name!r} does not lie within the target: it holds binary {outside[0]}, whose history "
            f"the run did not keep. Run with such binaries as the target, or with {KEEP_ALL}."
        )


def _is_renumbered(events: pd.Index, binaries: pd.Index) -> bool:
    """Say whether an index just counts the rows of each chunk, as after ``reset_index``."""
    counts_rows = ((np.diff(events, prepend=-1) == 1) | (events == 0)).all()
    return events.name is None and counts_rows and not events.equals(binaries.sort_values())


def _describes_the_draw(column: str) -> bool:
    initial = ("separation_i", "eccentricity_i")
    return is_needed_for_weights(column) or column in initial or "_natal_kick_" in column
