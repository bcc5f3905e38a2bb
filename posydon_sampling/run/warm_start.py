"""An earlier population file, as something for a new run's sampler to learn from."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from posydon_sampling.core.result import Result
from posydon_sampling.population import SampledPopulation, read_population
from posydon_sampling.priors.prior import KICK_DIMENSIONS, Prior
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini.data_files import file_stem

logger = logging.getLogger(__name__)

PREVIOUS_METALLICITY = "previous"


def read_warm_start(
    source: str | None,
    metallicity: float,
    earlier_metallicities: Sequence[float],
    prior: Prior,
    targets: Sequence[str],
) -> Result | None:
    """Return the draws that the setting ``warm_start = source`` names, in this run's terms."""
    if source == PREVIOUS_METALLICITY:
        names = [f"{file_stem(value)}_population.h5" for value in earlier_metallicities]
        source = next((name for name in reversed(names) if Path(name).is_file()), None)
    if source is None:
        return None
    try:
        populations = read_population(source)
    except InputError as error:
        raise InputError(f"warm_start: {error}") from None
    nearest = min(populations, key=lambda one: abs(np.log(one.metallicity / metallicity)))
    if nearest.is_selection:
        raise InputError(f"warm_start: {source} is a selection; the sampler needs the misses too.")
    logger.info("Learning from %s draws in %s", f"{len(nearest.oneline):,}", source)
    earlier = nearest.result
    chosen = [earlier.target(name) if name in earlier.names else earlier for name in targets]
    return Result(
        _points(nearest, prior, source),
        np.column_stack([result.hits for result in chosen]),
        earlier.weights,
        earlier.shares,
        earlier.generation,
        earlier.failed,
    )


def _points(population: SampledPopulation, prior: Prior, source: str) -> np.ndarray:
    """Return the earlier points, with uniform quantiles for kicks that they left to chance."""
    points = np.random.default_rng(0).random((len(population.oneline), prior.n_dim))
    for column, name in enumerate(population.dimensions):
        if name in prior.dimensions:
            points[:, prior.dimensions.index(name)] = population.result.points[:, column]
    different = {*population.dimensions} ^ {*prior.dimensions}
    if different - {*KICK_DIMENSIONS} or not np.allclose(
        prior.density(points), population.oneline["sampling_prior_density"], rtol=1e-9, atol=0
    ):
        raise InputError(
            f"warm_start: {source} was drawn from another prior. Its schemes and ranges have to "
            "be those of this run."
        )
    return points
