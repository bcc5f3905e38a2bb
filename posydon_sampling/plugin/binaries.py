"""Points of the unit cube as POSYDON binaries, each with its own random stream."""

from typing import Any

import numpy as np
import pandas as pd
from posydon.binary_evol.binarystar import BinaryStar
from posydon.binary_evol.simulationproperties import SimulationProperties
from posydon.binary_evol.singlestar import SingleStar, properties_massless_remnant
from posydon.popsyn.binarypopulation import BinaryPopulation

from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.streams import Bookmark, KickGenerator, reseed

FAILED_WITHOUT_ERROR = "A step marked the binary as FAILED."


class SampledBinary(BinaryStar):
    """A binary whose ``oneline`` row also holds the attributes named in `sampling_columns`."""

    sampling_columns: tuple[str, ...] = ()

    def to_oneline_df(self, *args: Any, **kwargs: Any) -> pd.DataFrame:
        # Listed in scalar_names, each column would be inserted on its own, at many times the cost.
        row = super().to_oneline_df(*args, **kwargs)
        added = {name: [getattr(self, name)] for name in self.sampling_columns if name not in row}
        before = row.columns.get_loc("FAILED")
        parts = row.iloc[:, :before], pd.DataFrame(added, index=row.index), row.iloc[:, before:]
        return pd.concat(parts, axis=1)


class BinarySource:
    """Makes the binaries of a run, ready to evolve with a population's steps.

    The steps, which must be loaded, share one generator from then on. Each `draw` reseeds it,
    so evolve a binary before drawing the next.
    """

    def __init__(self, population: BinaryPopulation, config: RunConfig) -> None:
        self._population, self._config = population, config
        self._properties = population.population_properties
        self._kicks = KickGenerator(population.RNG)
        self.supply_random_numbers(self._properties)

    def supply_random_numbers(self, properties: SimulationProperties) -> None:
        """Have the steps of `properties` draw from the stream of the latest binary."""
        for name in properties.all_step_names:
            step = getattr(properties, name)
            if hasattr(step, "RNG"):
                step.RNG = self._kicks if hasattr(step, "orbital_kick") else self._population.RNG

    def bookmark(self) -> Bookmark:
        """Return where the random numbers of the latest binary now stand."""
        return Bookmark.of(self._kicks)

    def return_to(self, bookmark: Bookmark) -> None:
        """Put the random numbers back there."""
        bookmark.restore(self._kicks)

    def draw(self, point: np.ndarray, index: int, seed: int | None = None) -> SampledBinary:
        """Return the unevolved binary at `point`, shape (n_dim,), as draw number `index`."""
        config, prior = self._config, self._config.prior
        reseed(
            self._population.RNG, config.seed if seed is None else seed, config.metallicity, index
        )
        self._kicks.load(point[prior.n_dim - prior.n_kick_dim :])

        values = {name: column.item() for name, column in prior.transform(point[None]).items()}
        primary, secondary = values.pop("S1_mass"), values.pop("S2_mass")
        single = np.isnan(secondary)
        return SampledBinary(
            star_1=self._star(primary),
            star_2=SingleStar(**properties_massless_remnant()) if single else self._star(secondary),
            index=index,
            properties=self._properties,
            state="initially_single_star" if single else "detached",
            event="ZAMS",
            history_verbose=self._population.history_verbose,
            **values,
        )

    def _star(self, mass: float) -> SingleStar:
        return SingleStar(
            mass=mass, state="H-rich_Core_H_burning", metallicity=self._config.metallicity
        )
