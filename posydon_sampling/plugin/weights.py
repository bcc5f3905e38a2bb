"""Weights per solar mass, stored for POSYDON's efficiencies, cosmic weights and rates."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from posydon_sampling.population import read_population, require_countable, wanted_population
from posydon_tracks.common.files import require_room
from posydon_tracks.plugin.host import require_posydon

if TYPE_CHECKING:
    from posydon.popsyn.synthetic_population import TransientPopulation


def calculate_model_weights(
    transients: "TransientPopulation",
    model_weights_identifier: str,
    population_parameters: Mapping[str, Any] | str | None = None,
    within_target: bool = False,
) -> pd.DataFrame:
    """Store the weights of an importance-sampled population where POSYDON looks for them.

    This takes the place of ``transients.calculate_model_weights``, which refuses such a file.

    Parameters
    ----------
    transients : TransientPopulation
    model_weights_identifier : str
        The name to pass to ``efficiency`` and ``calculate_cosmic_weights``.
    population_parameters : dict or 'simulated', optional
        The stars whose mass the weights refer to, as for POSYDON's method and with its default:
        0.01-200 Msun, 70% of them in binaries. 'simulated' means the run's own prior.
    within_target : bool
        Accept a run that kept the histories of hits only: every binary that the selection
        function would pick from whole histories is one that the run's target asks for.

    Returns
    -------
    DataFrame, shape (n_events, 1)
        Events per Msun of stars formed at the event's metallicity.
    """
    require_posydon()
    parameters, wanted = wanted_population(population_parameters, transients.ini_params)
    populations = read_population(transients.filename)
    events = transients.select(columns=["metallicity"]).index
    require_countable(populations, events, transients.transient_name, within_target)
    by_binary = [
        one.contents.per_mass_formed(wanted) if wanted else one.weights_per_solar_mass
        for one in populations
    ]
    table = pd.concat(by_binary).reindex(events).to_frame(model_weights_identifier)
    key = f"transients/{transients.transient_name}/weights/{model_weights_identifier}"
    require_room(transients.filename, 2**20 + table.memory_usage().sum())
    with pd.HDFStore(transients.filename, "a") as store:
        store.put(key, table)
        store.put(f"{key}_population_parameters", pd.DataFrame([parameters]))
    return table
