"""Stock population files of any size, whose mergers follow a chance given on the unit cube."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import maxwell

from benchmarks.population_file import SETTINGS, write_population
from posydon_sampling import Prior
from posydon_sampling.priors.stored import KICK_PARTS

_BATCH = 50_000
_HOT = "H-rich_Core_H_burning"


def write_stock_file(
    path: Path, n: int, merges: Callable[[np.ndarray], np.ndarray], seed: int, **settings: Any
) -> np.ndarray:
    """Write `n` plain draws with four rows each, and return their points, kicks included.

    The secondary collapses first in every third binary. It leaves a black hole, whose kick falls
    with its mass, and the primary a neutron star.
    """
    prior, rng = Prior(SETTINGS | settings, kicks=True), np.random.default_rng(seed)
    points = rng.random((n, prior.n_dim))
    initial, is_hit = prior.transform(points), merges(points)
    hole_mass, is_reversed = rng.uniform(3, 30, n), np.arange(n) % 3 == 0

    quantiles = points[:, -8:].reshape(n, 2, 4).copy()
    quantiles[is_reversed] = quantiles[is_reversed, ::-1]
    kicks = 2 * np.pi * quantiles
    kicks[..., 0] = maxwell.ppf(quantiles[..., 0], scale=265) * np.c_[np.ones(n), 1.4 / hole_mass]
    kicks[..., 2] = np.arccos(2 * quantiles[..., 2] - 1)
    names = [f"S{star}_{part}" for star in (1, 2) for part in KICK_PARTS]
    columns = dict(zip(names, kicks.reshape(n, 8).T, strict=True))

    def history(part: slice) -> pd.DataFrame:
        hit, late, hole = is_hit[part], is_reversed[part], hole_mass[part]
        m1, m2, period = (initial[name][part] for name in ("S1_mass", "S2_mass", "orbital_period"))
        rows = {
            "state": ["detached", "detached", "detached", np.where(hit, "contact", "disrupted")],
            "event": ["ZAMS", "nan", "nan", np.where(hit, "CO_contact", "END")],
            "step_names": ["initial_cond", "step_SN", "step_SN", "step_dco"],
            "time": [0.0, 1e7, 2e7, 1e9],
            "orbital_period": [period] * 4,
            "S1_state": [_HOT, np.where(late, _HOT, "NS"), "NS", "NS"],
            "S2_state": [_HOT, np.where(late, "BH", _HOT), "BH", "BH"],
            "S1_mass": [m1, np.where(late, m1, 1.4), 1.4, 1.4],
            "S2_mass": [m2, np.where(late, hole, m2), hole, hole],
        }
        flat = {
            name: np.stack(np.broadcast_arrays(*values, hit)[:-1], axis=1).ravel()
            for name, values in rows.items()
        }
        return pd.DataFrame(flat, pd.Index(np.arange(n)[part].repeat(4), name="binary_index"))

    batches = (history(slice(start, start + _BATCH)) for start in range(0, n, _BATCH))
    write_population(path, batches, columns | {"FAILED": 0}, **settings)
    return points
