"""How often the intervals of cosmic rates hold the truth, in plain and in sampled runs.

The mergers come from a made-up simulator, and their cosmic weights from POSYDON's `Rates`.
"""

import logging
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import qmc

from benchmarks.common import argument_parser, empty_folder, use_standin
from posydon_sampling import sample
from posydon_sampling.cosmic_rates import CosmicEvents
from posydon_tracks.common.weighted_sum import weight_of_unseen

N, N_DIM = 3000, 4
DELAYS = np.geomspace(10, 13_000, 40)  # Myr
HISTORY = {"SFR": "Madau+Fragos17", "sigma": 0.5, "delta_t": 500}
# Of each metallicity, the share of the binaries that merge, and the heaviest chirp mass.
METALLICITIES = {0.01: (0.02, 45.0), 0.1: (0.008, 30.0), 1.0: (0.001, 15.0)}
CHANNELS = {"envelope": (0.85, 0.1), "stable": (0.15, 0.6)}  # its share, and its place in the cube
EDGES = {"chirp_mass": np.linspace(5, 45, 11), "chi_eff": np.linspace(-0.1, 0.6, 8)}


def boxes(metallicity: float) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return the corner and the sides of the box that each channel fills in the cube."""
    found = {}
    for channel, (share, corner) in CHANNELS.items():
        side = (share * METALLICITIES[metallicity][0]) ** (1 / 3)
        found[channel] = np.array([corner] * 3 + [0]), np.array([side] * 3 + [1])
    return found


def mergers(metallicity: float, points: np.ndarray) -> pd.DataFrame:
    """Return the mergers among these binaries, indexed by their place in `points`."""
    tables = []
    for channel, (corner, sides) in boxes(metallicity).items():
        inside = (points - corner) / sides
        rows = np.flatnonzero(((inside >= 0) & (inside < 1)).all(axis=1))
        mass, orbit, _, luck = inside[rows].T
        lateness = orbit if channel == "envelope" else orbit**0.3
        columns = {
            "delay": (lateness * len(DELAYS)).astype(int),
            "chirp_mass": 5 * (METALLICITIES[metallicity][1] / 5) ** mass**1.5,
            "chi_eff": 0.5 * (1 - lateness) ** 2 + 0.2 * (luck - 0.5),
        }
        tables.append(pd.DataFrame(columns, rows).assign(channel=channel, metallicity=metallicity))
    return pd.concat(tables)


def lattice_rates(history: dict[str, Any]) -> Any:
    """Return POSYDON's `Rates` for one merger at each metallicity and delay."""
    from posydon.popsyn.synthetic_population import Population

    lattice = pd.MultiIndex.from_product([METALLICITIES, DELAYS], names=["metallicity", "time"])
    rows = lattice.to_frame(index=False)
    with pd.HDFStore("lattice.h5") as store:
        store.append("history", rows)
        store.append("oneline", rows)
        masses = pd.DataFrame({"simulated_mass": 1e9}, list(METALLICITIES))
        store.put("mass_per_metallicity", masses)
        store.put("ini_parameters", pd.DataFrame({"number_of_binaries": [10**7]}))
    events = Population("lattice.h5").create_transient_population(lambda *_: rows, "all")
    rows.assign(one=1.0)[["one"]].to_hdf("lattice.h5", key="transients/all/weights/one")
    return events.calculate_cosmic_weights("madau", "one", history)


@dataclass
class Cosmos:
    """POSYDON's cosmic weights and redshifts for one merger per Msun, by metallicity and delay."""

    per_year: np.ndarray
    z: np.ndarray
    redshifts: np.ndarray
    volumes: np.ndarray

    @classmethod
    def from_posydon(cls) -> "Cosmos":
        from posydon_sampling.plugin.rates import shells

        with empty_folder():
            rates = lattice_rates(HISTORY)
            weights, z = rates.weights.to_numpy(), rates.z_events.to_numpy()
        return cls(weights, z, *shells(HISTORY["delta_t"]))

    def tables(self, runs: dict[float, tuple[pd.DataFrame, np.ndarray]]) -> dict[str, pd.DataFrame]:
        """Return what papers plot, given the mergers and weights of each metallicity."""
        tables, weights = [], []
        for place, (table, drawn) in enumerate(runs.values()):
            first = sum(map(len, weights))
            table = table.assign(
                row=place * len(DELAYS) + table["delay"], weight=drawn[table.index] / len(drawn)
            )
            tables.append(table.set_axis(table.index + first))
            weights.append(drawn / weight_of_unseen(drawn))
        table = pd.concat(tables)
        z = self.z[table["row"]]
        per_year = self.per_year[table["row"]] * table[["weight"]].to_numpy()
        horizon = 0.03 * table[["chirp_mass"]].to_numpy()
        merging, seen = (
            CosmicEvents(
                table,
                lambda rows, counts=counts: (counts[rows], z[rows]),
                pd.Series(np.concatenate(weights)),
                self.redshifts,
                self.volumes,
            )
            for counts in (per_year, per_year / (1 + (2 * z / horizon) ** 6))
        )
        found = {
            "Rate against redshift": merging.density(),
            "By channel": merging.density(["channel"]),
            "By metallicity": merging.density(["metallicity"]),
            "Shares of channels": merging.density(["channel"], normalise=True),
        }
        for name, edges in EDGES.items():
            found[f"`{name}` at z = 0.2"] = merging.histogram(name, edges, redshift=0.2)
            found[f"`{name}`, detected"] = seen.histogram(name, edges)
            found[f"`{name}`, detected, normalised"] = seen.histogram(name, edges, normalise=True)
        return found


def exact(metallicity: float) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a run whose points fill the channels' boxes evenly and lie nowhere else."""
    even = qmc.Sobol(N_DIM, seed=0).random(2**15)
    found = boxes(metallicity).values()
    points = np.concatenate([corner + sides * even for corner, sides in found])
    weights = np.repeat([sides.prod() * len(found) for _, sides in found], len(even))
    return mergers(metallicity, points), weights


def run(metallicity: float, seed: int, sampled: bool) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the mergers of one run, and the weights of all its draws."""
    if not sampled:
        return mergers(metallicity, np.random.default_rng(seed).random((N, N_DIM))), np.ones(N)

    def is_hit(points: np.ndarray) -> np.ndarray:
        return np.isin(np.arange(len(points)), mergers(metallicity, points).index)

    result = sample(is_hit, N_DIM, N, seed=seed)
    return mergers(metallicity, result.points), result.weights


def coverage(tables: list[pd.DataFrame], truth: pd.DataFrame) -> str:
    """Return the share of intervals that hold the truth: of all, and in the worst bin."""
    keys = list(truth.columns[: truth.columns.get_loc("rate")])
    runs = pd.concat(tables).merge(truth[truth["rate"] > 0], on=keys, suffixes=("", "_true"))
    holds = runs["rate_true"].between(runs["low"], runs["high"] * (1 + 1e-9))
    worst = holds.groupby([runs[key] for key in keys]).mean().min()
    width = ((runs["high"] - runs["low"]) / runs["rate_true"]).median()
    return f"{holds.mean():.1%} | {worst:.0%} | {width:.2f}"


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    use_standin(args.data)
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    cosmos = Cosmos.from_posydon()
    truth = cosmos.tables({metallicity: exact(metallicity) for metallicity in METALLICITIES})
    for sampled, n_runs in [(False, 300), (True, 100)]:
        n_runs //= 10 if args.quick else 1
        seeds = args.first_seed + np.arange(n_runs * len(METALLICITIES)).reshape(n_runs, -1)
        found = [
            cosmos.tables(
                {z: run(z, int(k), sampled) for z, k in zip(METALLICITIES, own, strict=True)}
            )
            for own in seeds
        ]
        print(f"\n{n_runs} {'sampled' if sampled else 'plain'} runs of {N:,} per metallicity")
        print("| Table | Covered | In the worst bin | Median width over truth |\n|---|---|---|---|")
        for name, true in truth.items():
            print(f"| {name} | {coverage([tables[name] for tables in found], true)} |")


if __name__ == "__main__":
    main()
