"""Weights per solar mass, stored for POSYDON's efficiencies, cosmic weights and rates."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from posydon.popsyn import norm_pop
from posydon.popsyn.synthetic_population import TransientPopulation
from posydon.utils.common_functions import orbital_separation_from_period

from posydon_sampling.population import read_population
from posydon_sampling.priors.distributions import Floats, integration_nodes
from posydon_sampling.priors.prior import unmarked
from posydon_tracks.base.checks import require_number
from posydon_tracks.base.errors import InputError, require_known
from posydon_tracks.base.files import require_room
from posydon_tracks.ini.stock_sections import POPULATION_KEYS

# The population that POSYDON's own calculate_model_weights assumes by default.
ALL_STARS: Mapping[str, Any] = {
    "binary_fraction_scheme": "const",
    "binary_fraction_const": 0.7,
    "primary_mass_scheme": "Kroupa2001",
    "primary_mass_min": 0.01,
    "primary_mass_max": 200,
    "secondary_mass_scheme": "flat_mass_ratio",
    "secondary_mass_min": 0.01 * 0.05,
    "secondary_mass_max": 200,
    "orbital_scheme": "period",
    "orbital_period_scheme": "Sana+12_period_extended",
    "orbital_period_min": 0.35,
    "orbital_period_max": 6e3,
}
SIMULATED = "simulated"
_MASS_RATIO_STEPS = 4000
# Given another name, POSYDON takes a flat mass function or mass ratio.
_SCHEMES = {
    "primary_mass_scheme": ("Salpeter", "Kroupa1993", "Kroupa2001", "Chabrier2003"),
    "secondary_mass_scheme": ("flat_mass_ratio", "power_law_mass_ratio"),
    "binary_fraction_scheme": ("const",),
}
_KEYS = (
    *POPULATION_KEYS, *_SCHEMES["primary_mass_scheme"], "q_min", "q_max", "mass_ratio_slope",
    "power_law_slope", "metallicity", "posydon_version",
)  # fmt: skip


def calculate_model_weights(
    transients: TransientPopulation,
    model_weights_identifier: str,
    population_parameters: Mapping[str, Any] | str | None = None,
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

    Returns
    -------
    DataFrame, shape (n_events, 1)
        Events per Msun of stars formed at the event's metallicity.
    """
    parameters = _parameters(transients, population_parameters)
    by_binary = []
    for population in read_population(transients.filename):
        weights = population.weights_per_solar_mass
        if population_parameters != SIMULATED:
            weights *= _density_ratio(population.oneline, parameters)
            weights *= population.mean_mass / _mean_mass(parameters)
        by_binary.append(weights)
    events = transients.select(columns=["metallicity"]).index
    table = pd.concat(by_binary).reindex(events).to_frame(model_weights_identifier)
    if table.isna().any(axis=None):
        raise InputError(
            f"The rows of {transients.transient_name!r} are not indexed by binary index, so "
            "their weights are unknown. Keep the index in the selection function."
        )
    key = f"transients/{transients.transient_name}/weights/{model_weights_identifier}"
    require_room(transients.filename, 2**20 + table.memory_usage().sum())
    with pd.HDFStore(transients.filename, "a") as store:
        store.put(key, table)
        store.put(f"{key}_population_parameters", pd.DataFrame([parameters]))
    return table


def _parameters(transients: TransientPopulation, given: Any) -> dict[str, Any]:
    if given == SIMULATED:
        given = transients.ini_params
    elif given is None:
        given = ALL_STARS
    elif not isinstance(given, Mapping):
        raise InputError(f"population_parameters must be a dict or 'simulated', not {given!r}.")
    else:
        _check_parameters(given)
    return {**given, "orbital_scheme": unmarked(given.get("orbital_scheme", "period"))}


def _check_parameters(given: Mapping[str, Any]) -> None:
    for key in given:
        require_known(key, _KEYS, "key of population_parameters")
    for key in (*_SCHEMES, "primary_mass_min", "primary_mass_max", "binary_fraction_const"):
        if key not in given:
            raise InputError(f"population_parameters lacks the key {key!r}.")
        if key in _SCHEMES:
            require_known(given[key], _SCHEMES[key], f"{key} in population_parameters")
    lowest = require_number("primary_mass_min", given["primary_mass_min"], 0)
    require_number("primary_mass_max", given["primary_mass_max"], lowest)
    require_number("binary_fraction_const", given["binary_fraction_const"], 0, 1, closed=True)


def _density_ratio(oneline: pd.DataFrame, parameters: dict[str, Any]) -> Floats:
    """Return the density of the wanted population over that of the simulated one."""
    simulated = oneline["sampling_prior_density"].to_numpy()
    if np.isinf(simulated).any():
        raise InputError(
            "Twins (secondary_mass_scheme = 'q=1') cannot stand for another population. "
            "Pass population_parameters='simulated'."
        )
    if "orbital_period_i" not in oneline:
        raise InputError("Reweighting needs 'orbital_period' among the saved columns.")
    # A step that fails may leave the two stars swapped.
    m2, m1 = np.sort(oneline[["S1_mass_i", "S2_mass_i"]].to_numpy(), axis=1).T
    period = oneline["orbital_period_i"].to_numpy()
    binary = m2 > 0
    try:
        wanted = norm_pop.get_pdf(parameters)(m1, m2 / m1, np.where(binary, period, 1.0), binary)
    except KeyError as error:
        raise InputError(f"population_parameters lacks the key {error}.") from None
    except ValueError as error:
        raise InputError(f"population_parameters: {error}") from None
    if parameters["orbital_scheme"] == "separation":
        # POSYDON's density for separations lacks this factor of being one per log10 P.
        wanted *= np.where(binary, orbital_separation_from_period(period, m1, m2), 1.0)
    return wanted / simulated


def _mean_mass(parameters: dict[str, Any]) -> float:
    """Return the mean system mass; POSYDON's own integral cuts off part of the mass ratios."""
    edges = np.geomspace(parameters["primary_mass_min"], parameters["primary_mass_max"], 101)
    m1, weights = integration_nodes(edges)
    q = (np.arange(_MASS_RATIO_STEPS) + 0.5) / _MASS_RATIO_STEPS
    q_density = np.broadcast_to(
        norm_pop.get_mass_ratio_pdf(parameters)(q[:, None], m1), (len(q), len(m1))
    )
    total = q_density.sum(axis=0)
    mean_q = np.divide(q @ q_density, total, out=np.zeros_like(m1), where=total > 0)
    weights *= norm_pop.get_IMF_pdf(parameters)(m1)
    return np.average(m1 * (1 + parameters["binary_fraction_const"] * mean_q), weights=weights)
