"""Ten mock observed systems in POSYDON: how many effective hits do 10,000 draws give?"""

import pickle
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd

from benchmarks.common import argument_parser, use_standin
from benchmarks.mock_systems import TEMPLATES, effective_hits, mock_system, ranks_of
from posydon_sampling import Sampler
from posydon_sampling.plots import plot_corner
from posydon_sampling.run.config import OPTIONS_SECTION, RunConfig
from posydon_sampling.run.enable import enable_sampling
from posydon_sampling.targets import Targets, Verdict
from posydon_tracks.common.errors import TimeOrderError
from posydon_tracks.common.physics.states import CUT_SHORT
from posydon_tracks.common.weighted_sum import effective_size
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import enable_tracks
from posydon_tracks.plots.style import figure_file

TEN = (*TEMPLATES, "VFTS 243", "LMC X-3")
VFTS_243 = {
    "kind": "XRB",
    "observed": {
        "CO_mass": (10.1, 2.0),
        "donor_mass": (25.0, 2.3),
        "orbital_period": (10.4031, 0.0004),
        "eccentricity": (0.017, 0.012),
    },
}
POOL_COLUMNS = (
    *("time", "state", "event", "orbital_period", "separation", "eccentricity"),
    *(f"S{star}_{name}" for star in (1, 2) for name in ("state", "mass", "log_R")),
)
EFFECTIVE_HITS, MOST_DRAWS, POOL = 100, 10_000, 3000


class Posydon:
    """Evolves draws as `run` does, but ends each once it can match no more, and saves nothing."""

    def __init__(self, default: Path) -> None:
        from posydon.binary_evol.simulationproperties import EvolveHooks

        from posydon_sampling.plugin.rows import binary_rows
        from posydon_sampling.plugin.simulator import PosydonSimulator

        self._default, self._rows = default, binary_rows
        self._simulator = PosydonSimulator(*self.set_up("XRB", 1, 0))
        self._simulator.load()
        hook = EvolveHooks()
        hook.post_step = self._end_if_over
        self._simulator.add_hook(hook)
        self._simulator.population.population_properties.end_events += [CUT_SHORT]

    def set_up(self, target: object, n: int, seed: int) -> tuple[IniFile, RunConfig]:
        ini = IniFile.read(self._default)
        ini.set(OPTIONS_SECTION, "number_of_binaries", n)
        ini.set(OPTIONS_SECTION, "entropy", seed)
        enable_tracks(ini)
        enable_sampling(ini, target, prune=False)
        [self.config] = RunConfig.from_ini(ini)
        return ini, self.config

    def history(self, point: np.ndarray, index: int):
        binary = self._simulator.evolve(point, index, self.config.seed)
        return None if hasattr(binary, "traceback") else self._rows(binary)

    def __call__(self, draws) -> dict:
        targets, verdicts, failed = self.config.targets, [], np.ones(len(draws), bool)
        for row, history in enumerate(map(self.history, draws.points, draws.index)):
            try:
                verdicts.append(targets.miss() if history is None else targets.judge(history))
                failed[row] = history is None
            except TimeOrderError:
                verdicts.append(targets.miss())
        return {**Verdict(*map(np.array, zip(*verdicts, strict=True)))._asdict(), "failed": failed}

    def _end_if_over(self, binary, _):
        is_ending = binary.event in ("END", "FAILED") or binary.get_next_step_name() == "step_end"
        if not is_ending and self.config.targets.is_over(self._rows(binary)):
            binary.event = CUT_SHORT
        return binary


def plain_pool(posydon: Posydon, n: int, seed: int, path: Path) -> tuple:
    """Return the points, rows and owners of those of `n` plain draws that hold a compact object."""
    if not path.exists():
        _, config = posydon.set_up(["XRB", "DCO"], n, seed)
        points, kept = np.random.default_rng(seed).random((n, config.prior.n_dim)), {}
        for index, history in enumerate(map(posydon.history, points, range(n))):
            if history is not None and Targets("XRB").judge(history).hits[0]:
                kept[index] = {name: history[name] for name in POOL_COLUMNS}
        rows = {name: np.concatenate([one[name] for one in kept.values()]) for name in POOL_COLUMNS}
        owners = np.repeat(np.arange(len(kept)), [len(one["time"]) for one in kept.values()])
        path.write_bytes(pickle.dumps((points[list(kept)], rows, owners)))
    return pickle.loads(path.read_bytes())


def choose_ten(points, rows, owners, seed: int) -> list[tuple[str, dict, np.ndarray]]:
    """Return the name, target and true point of one new binary for each of `TEN`."""
    rng, is_free, chosen = np.random.default_rng(seed), np.ones(len(owners), bool), []
    for name in TEN:
        free = {column: values[is_free] for column, values in rows.items()}
        target, owner = mock_system(TEMPLATES[name], free, owners[is_free], rng)
        is_free &= owners != owner
        chosen.append((name, target, points[owner]))
    return chosen


def search(posydon: Posydon, target: dict, seed: int, path: Path, args) -> Sampler:
    """Go on from the record at `path`, to the end or to where `args` ask for a pause."""
    sampler = posydon.set_up(target, MOST_DRAWS, seed)[1].new_sampler()
    if path.exists():
        record = pickle.loads(path.read_bytes())
        sampler.tell(record, **record.outcomes)
    most = 1 if args.quick else args.draws
    while sampler.n_told < most and effective_hits(sampler) < args.effective:
        draws = sampler.ask()
        sampler.tell(draws, **posydon(draws))
        path.write_bytes(pickle.dumps(sampler.record))
        n_hits, effective = sampler.record.hits.sum(), effective_hits(sampler)
        print(f"{path.stem}: {sampler.n_told} draws, {n_hits} hits, {effective:.0f}", flush=True)
    return sampler


def draws_to_enough(result) -> int | None:
    """Return the end of the generation from which on there are enough effective hits."""
    ends = np.cumsum(np.bincount(result.generation))
    has_enough = [effective_size(result.posterior_weights[:end]) >= EFFECTIVE_HITS for end in ends]
    keeps_enough = np.logical_and.accumulate(has_enough[::-1])[::-1]
    return ends[keeps_enough][0] if keeps_enough.any() else None


def draw_progenitors(prior, result, truth: np.ndarray, path: Path) -> None:
    """Draw the posterior of the births, with the true one in red."""
    births = pd.DataFrame(prior.transform(np.vstack([result.points, truth])))
    births["mass_ratio"] = births["S2_mass"] / births["S1_mass"]
    births = births[["S1_mass", "mass_ratio", "orbital_period"]]
    matplotlib.rcdefaults()  # importing POSYDON sets its own style
    with figure_file(path, (6, 6)) as figure:
        panels = plot_corner(births[:-1], result.posterior_weights, figure.subplots(3, 3))
        for row, column in zip(*np.tril_indices(3, -1), strict=True):
            panels[row, column].plot(
                births.iloc[-1, column], births.iloc[-1, row], "r+", ms=12, mew=2
            )


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, help="keeps the plain draws, and each run's record")
    parser.add_argument("--systems", type=int, nargs="*", default=range(10), help="10 is VFTS 243")
    parser.add_argument("--seed", type=int, default=2028, help="2027 served for tuning")
    parser.add_argument("--draws", type=int, default=MOST_DRAWS, help="pause each run after these")
    parser.add_argument("--effective", type=float, default=np.inf, help="or at these hits")
    parser.add_argument("--picture", type=Path, help="draw the last system's progenitors here")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    posydon = Posydon(use_standin(args.data))
    systems = {10: ("VFTS 243 itself", VFTS_243, None)}
    if not args.quick:
        pool = plain_pool(posydon, POOL, args.seed, args.folder / f"pool_{args.seed}.pickle")
        systems |= dict(enumerate(choose_ten(*pool, args.seed)))
    table = []
    for number in [10] if args.quick else args.systems:
        name, target, truth = systems[number]
        path = args.folder / f"system_{number}_{args.seed}.pickle"
        sampler = search(posydon, target, args.seed + number, path, args)
        result = sampler.result()
        row = {"errors of": name, "draws": result.n, "hits": result.n_hits}
        row["effective"] = round(effective_hits(sampler))
        row[f"draws to {EFFECTIVE_HITS}"] = draws_to_enough(result)
        if truth is not None and result.n_hits:
            row["ranks of the true birth"] = ranks_of(truth, result)[:3].round(3)
        table.append(row)
    print(pd.DataFrame(table).to_string())
    if args.picture:
        draw_progenitors(posydon.config.prior, result, truth, args.picture)


if __name__ == "__main__":
    main()
