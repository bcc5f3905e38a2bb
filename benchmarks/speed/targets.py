"""Judging histories of which every row is an X-ray binary, the most work for a target."""

from argparse import Namespace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.speed.clock import report, seconds
from posydon_sampling import Targets
from posydon_sampling.targets.kinds import KINDS
from posydon_tracks.analysis.columns import SIMULATED_COLUMNS

# What a user would write for the target XRB.
QUERY = (
    "state in ['detached', 'RLO1', 'RLO2'] and "
    "(S1_state in ['NS', 'BH']) != (S2_state in ['NS', 'BH'])"
)


def xrb_rows(n_binaries: int, n_rows: int) -> dict[str, np.ndarray]:
    """Return histories of which every row is an X-ray binary, the most work for a target."""
    size = n_binaries * n_rows
    numbers = np.random.default_rng(0).uniform(1, 20, size)
    texts = {
        "state": "detached",
        "event": None,
        "S1_state": "BH",
        "S2_state": "H-rich_Core_H_burning",
    }
    return {
        **dict.fromkeys(SIMULATED_COLUMNS, numbers),
        **{name: np.full(size, text, dtype=object) for name, text in texts.items()},
        "time": np.tile(np.arange(n_rows) * 1e6, n_binaries),
    }


def is_wide(rows: dict[str, np.ndarray]) -> np.ndarray:
    return rows["orbital_period"] > 10


def measure(args: Namespace) -> None:
    specifications = {kind: kind for kind in KINDS} | {
        "limits": {"limits": ["chirp_mass > 10", "1 < orbital_period < 2", "delay_time < 1e9"]},
        "observed": {"kind": "XRB", "observed": {"CO_mass": (9, 1), "orbital_period": (5, 0.1)}},
        "function": {"function": is_wide},
        "XLF": "XLF",
        "DCO_masses": "DCO_masses",
    }
    for n, n_rows in [(1, 300), (100 if args.quick else 100_000, 10)]:
        rows, binary = xrb_rows(n, n_rows), np.repeat(np.arange(n), n_rows)
        frame = pd.DataFrame(
            {name: rows[name] for name in ("state", "S1_state", "S2_state")}, binary
        )
        theirs = seconds(lambda frame=frame: frame.eval(QUERY).groupby(level=0).any())
        for name, specification in specifications.items():
            ours = seconds(partial(Targets(specification).judge_many, rows, binary, n))
            report(f"`{name}`, {n:,} of {n_rows} rows", ours, "`XRB` as a pandas query", theirs)
