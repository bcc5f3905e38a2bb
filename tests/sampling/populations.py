"""Small run configurations and population files for tests, with and without POSYDON."""

import numpy as np
import pandas as pd

from benchmarks import toy_posydon
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.enable import enable_sampling
from posydon_sampling.targets import Verdict
from posydon_tracks.common.populations.tally import tally_columns


def sampled_ini(target="DCO", settings=None, failing=0.0, **options):
    """The toy physics' ini with sampling enabled; run it with `run_stock_job`."""
    ini = toy_posydon.toy_ini(failing, **options)
    enable_sampling(ini, target, **(settings or {}))
    return ini


def toy_config(target="DCO", settings=None, **options):
    return RunConfig.from_ini(sampled_ini(target, settings, **options))[0]


def simulate(config, draws):
    """The toy physics without POSYDON: a record, which depends only on the seed and the draws."""
    conditions = config.prior.transform(draws.points)
    luck = np.random.default_rng(config.seed).random(config.n)[draws.index]
    hits = toy_posydon.merges(conditions["S1_mass"], conditions["separation"], luck)
    miss = config.targets.miss()
    verdicts = [
        miss._replace(
            hits=miss.hits | hit, closeness=miss.likelihood, likelihood=miss.likelihood + hit
        )
        for hit in hits
    ]
    return config.record(draws, verdicts, np.zeros(len(draws), bool))


def simulate_run(run):
    """The record of all draws of a `SingleJob` or `ArrayTask`."""
    records = []
    for draws in run:
        records.append(simulate(run.config, draws))
        run.tell(records[-1])
    return type(records[0]).join(records)


def oneline_table(config, record):
    conditions = config.prior.transform(record.points)
    verdict = Verdict.of(record)
    table = pd.DataFrame(config.columns(record, verdict))
    table["S1_mass_i"], table["S2_mass_i"] = conditions["S1_mass"], conditions["S2_mass"]
    table["orbital_period_i"] = conditions["orbital_period"]
    table = table.assign(**tally_columns(len(record), config.prior.total_mass(record.points)))
    return table.assign(FAILED=record.failed.astype(int), metallicity=config.metallicity)


def write_population(path, oneline, evolved=None):
    """Write the tables that weights are read from; `evolved` is what `oneline` was chosen from."""
    evolved = oneline if evolved is None else evolved
    masses = evolved[["S1_mass_i", "S2_mass_i"]].sum(axis=1).groupby(evolved["metallicity"]).sum()
    table = masses.to_frame("simulated_mass").assign(number_of_systems=len(oneline))
    with pd.HDFStore(path, "w") as store:
        store.append("oneline", oneline.reset_index(drop=True))
        store.put("mass_per_metallicity", table)
        store.put("ini_parameters", pd.DataFrame({"orbital_scheme": ["importance_sampled_period"]}))
    return path
