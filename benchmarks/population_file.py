"""Writing made-up histories in the layout of a POSYDON population file."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

SETTINGS = {
    "metallicity": 1.0,
    "binary_fraction_scheme": "const",
    "binary_fraction_const": 1.0,
    "star_formation": "burst",
    "max_simulation_time": 13.8e9,
    "primary_mass_scheme": "Kroupa2001",
    "primary_mass_min": 7.0,
    "primary_mass_max": 150.0,
    "secondary_mass_scheme": "flat_mass_ratio",
    "secondary_mass_min": 0.5,
    "secondary_mass_max": 150.0,
    "orbital_scheme": "period",
    "orbital_period_scheme": "Sana+12_period_extended",
    "orbital_period_min": 0.75,
    "orbital_period_max": 6000.0,
    "eccentricity_scheme": "zero",
}
_WIDTHS = {"state": 30, "event": 25, "step_names": 21, "S1_state": 31, "S2_state": 31}


def write_population(
    path: Path,
    histories: Iterable[pd.DataFrame],
    oneline_columns: dict | None = None,
    complib: str = "zlib",
    **settings: object,
) -> Path:
    """Write batches of whole histories, with the other tables that follow from them."""
    births = []
    with pd.HDFStore(path, "w", complib=complib, complevel=1) as store:
        for history in histories:
            store.append("history", history, min_itemsize=_WIDTHS, index=False)
            first = history[~history.index.duplicated()]
            births.append(first[["S1_mass", "S2_mass", "orbital_period"]].add_suffix("_i"))
        oneline = pd.concat(births).assign(**{"metallicity": 1.0, **(oneline_columns or {})})
        store.append("oneline", oneline, index=False)
        store.append(
            "ini_parameters",
            pd.DataFrame([SETTINGS | {"number_of_binaries": len(oneline)} | settings]),
        )
        masses = (oneline["S1_mass_i"] + oneline["S2_mass_i"]).groupby(oneline["metallicity"])
        store.append(
            "mass_per_metallicity", masses.agg(simulated_mass="sum", number_of_systems="size")
        )
    return path


def sampling_columns(weights: np.ndarray, mean_mass: float) -> dict:
    """Return the ``oneline`` columns that mark draws with these weights as one sampled run."""
    return {
        "sampling_weight": weights,
        "sampling_share": 1.0,
        "sampling_hit": True,
        "sampling_run": 1,
        "sampling_index": np.arange(len(weights)),
        "sampling_draws": len(weights),
        "sampling_mean_mass": mean_mass,
        "sampling_prior_density": 1e-3,
    }
