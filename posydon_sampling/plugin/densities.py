"""POSYDON's densities of a population, for weighting the draws to stand for it."""

from typing import Any

import numpy as np
import pandas as pd
from posydon.popsyn import norm_pop
from posydon.utils.common_functions import orbital_separation_from_period

from posydon_tracks.base.arrays import Floats
from posydon_tracks.base.errors import InputError
from posydon_tracks.physics.distributions import integration_nodes

_MASS_RATIO_STEPS = 4000


def density_ratio(oneline: pd.DataFrame, parameters: dict[str, Any]) -> Floats:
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


def mean_mass(parameters: dict[str, Any]) -> float:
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
