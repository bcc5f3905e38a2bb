"""Cosmic rates with errors, beside POSYDON's own without them."""

from argparse import Namespace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.common import cpu_seconds, use_standin
from benchmarks.rates_coverage import HISTORY, lattice_rates
from benchmarks.speed.clock import report, seconds

N_CHANNELS = 10


def measure(args: Namespace) -> None:
    use_standin(args.data)
    from matplotlib.figure import Figure

    from posydon_sampling import rate_density, rate_histogram
    from posydon_sampling.plugin.rates import shells

    rates, rng = lattice_rates(HISTORY | {"delta_t": 100}), np.random.default_rng(0)
    lattice = {"weights": rates.weights, "z_events": rates.z_events}
    events = rates.population
    for n in (100, 1000 if args.quick else 50_000):
        rows = rng.integers(len(events), size=n)
        table = events.iloc[rows].reset_index(drop=True)
        table["chirp_mass"] = rng.uniform(5, 40, n)
        table["channel"] = rng.integers(N_CHANNELS, size=n).astype(str)
        with pd.HDFStore(rates.filename) as store:
            oneline = table[["metallicity"]].assign(S1_mass_i=1.0, S2_mass_i=1.0)
            store.put("oneline", oneline, format="table")
            model = store[rates.base_path + "MODEL"]
            store.put("transients/all", table, format="table")
            store.put(rates.base_path + "MODEL", model)
            for name, frame in lattice.items():
                tiled = frame.iloc[rows].reset_index(drop=True)
                store.put(rates.base_path + name, tiled, format="table")
        vars(rates).pop("_columns", None)
        shells.cache_clear()
        ours = cpu_seconds(partial(rate_density, rates, "channel"))[0]
        theirs = cpu_seconds(partial(rates.calculate_intrinsic_rate_density, channels=True))[0]
        report(f"`rate_density` by channel, {n:,} events", ours, "`Rates`, without errors", theirs)
        ours = seconds(partial(rate_histogram, rates, "chirp_mass"))
        drawn = partial(
            rates.plot_hist_properties, "chirp_mass", ax=Figure().subplots(), show=False
        )
        report(f"`rate_histogram`, {n:,} events", ours, "`plot_hist_properties`", seconds(drawn))
