"""Variants in one run beside separate runs: their rates, their ratios' errors, and CPU time."""

import contextlib
import json
import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.cheap_run import cheap_ini
from benchmarks.common import argument_parser, use_standin
from benchmarks.driver import FILE, clocks
from benchmarks.sampling_targets import frozen_cosmic
from posydon_sampling import compare, plot_comparison, read_population
from posydon_sampling.comparisons.counts import Count, contrast
from posydon_sampling.run.config import OPTIONS_SECTION, RunConfig
from posydon_sampling.run.enable import enable_sampling
from posydon_sampling.run.joint_sampler import JointSampler
from posydon_sampling.run.run import run_metallicities
from posydon_sampling.run.simulator import summary_type_of
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import enable_tracks
from posydon_tracks.plots.style import figure_file

ALPHA = "step_CE.common_envelope_efficiency"
KICKS = ("step_SN.sigma_kick_CCSN_NS", "step_SN.sigma_kick_CCSN_BH")
STUDIES: dict[str, dict[str, dict[str, float]]] = {
    "kicks": {
        "default": {},
        "weak": dict.fromkeys(KICKS, 100.0),
        "strong": dict.fromkeys(KICKS, 400.0),
    },
    "envelopes": {"default": {}, "low": {ALPHA: 0.5}, "high": {ALPHA: 2.0}},
}
FIRST_SEED = 1000
N_RESAMPLINGS = 1000

# The cheap models: the spread of the kicks in km/s, and how far the hits move in the unit cube.
CHEAP_MODELS = {"default": (265.0, 0.0), "weak kicks": (150.0, 0.0), "moved": (265.0, 0.03)}
USEFUL_KICKS = (50.0, 400.0)
FROZEN = frozen_cosmic("LMXB")


def exact_rate(model: str) -> float:
    return FROZEN.rate * np.diff(stats.maxwell.cdf(USEFUL_KICKS, scale=CHEAP_MODELS[model][0]))[0]


def cheap_run(models: list[str], n: int, seed: int) -> list[Count]:
    """Sample some cheap models together, as `run` would, and return each one's hits."""
    ini = cheap_ini(n, steer_kicks=None)
    ini.set(OPTIONS_SECTION, "entropy", seed)
    [config] = RunConfig.from_ini(ini)
    sampler, luck = (
        JointSampler(config, [Path()] * len(models), n),
        np.random.default_rng(seed).random(n),
    )
    while not sampler.done:
        draws = sampler.ask()
        summaries = np.zeros((len(draws), len(models)), summary_type_of(config.targets))
        speed = stats.maxwell.ppf(draws.points[:, -config.prior.n_kick_dim])
        for column, (spread, shift) in enumerate(map(CHEAP_MODELS.get, models)):
            chance = FROZEN.chance((draws.points[:, :3] + np.array([0, 0, shift])) % 1)
            hits = (luck[draws.index] < chance) & (np.digitize(spread * speed, USEFUL_KICKS) == 1)
            summaries["hits"][:, column, 0] = summaries["likelihood"][:, column, 0] = hits
            summaries["closeness"][:, column, 0] = np.where(hits, 0, -np.inf)
        sampler.tell(draws, summaries)
    origins = pd.MultiIndex.from_product([[seed], range(n)])
    results = [variant.result() for variant in sampler.variants]
    return [Count(one, one.weights / n, origins, one.points) for one in results]


def coverage(n: int, n_seeds: int) -> pd.DataFrame:
    """Return how often the intervals hold the truth, and the errors beside the real scatter."""
    models, rows = list(CHEAP_MODELS), []
    for seed in range(FIRST_SEED, FIRST_SEED + n_seeds):
        together = cheap_run(models, n, seed)
        alone = [cheap_run([model], n, seed)[0] for model in models]
        if seed == FIRST_SEED:
            [earlier] = cheap_run(models[:1], n, seed - 1)
        for k, model in enumerate(models[1:], start=1):
            rate, base = exact_rate(model), exact_rate(models[0])
            for a, b in (together[k], together[0]), (alone[k], alone[0]), (alone[k], earlier):
                found = contrast(a, b)
                for name, one, truth in (
                    ("rate", a.rate, rate),
                    ("ratio", found.ratio, rate / base),
                    ("difference", found.difference, rate - base),
                ):
                    unit = base if name == "difference" else truth
                    row = {"of": name, "draws": found.draws, "model": model}
                    row |= {"covered": float(one.low <= truth <= one.high)}
                    rows.append(
                        row | {"off": (one.value - truth) / unit, "error": one.error / unit}
                    )
        earlier = alone[0]
    groups = (
        pd.DataFrame(rows).astype({"off": float, "error": float}).groupby(["of", "draws", "model"])
    )
    table = groups.agg(covered=("covered", "mean"), bias=("off", "mean"), bias_error=("off", "sem"))
    table["scatter"], table["median error"] = groups["off"].std(), groups["error"].median()
    return table


def timed_run(ini: IniFile, folder: Path) -> dict[str, float]:
    """Run in `folder`, unless that is done; return the CPU seconds of loading and of the rest."""
    from posydon_sampling.plugin.branching import BranchingVariants
    from posydon_sampling.plugin.simulator import PosydonSimulator

    times = {}

    def timed(kind: Any) -> Any:
        def load(self: Any) -> None:
            start = clocks()
            kind.load(self)
            times["loading"] = (clocks() - start)[0]

        return type("Timed", (kind,), {"load": load})

    if not (note := folder / "times.json").exists():
        folder.mkdir(parents=True)
        with contextlib.chdir(folder):
            start, together = clocks(), timed(BranchingVariants)
            run_metallicities(ini, timed(PosydonSimulator), side_by_side=together)
            times["evolving"] = (clocks() - start)[0] - times["loading"]
        note.write_text(json.dumps(times))
    return dict(json.loads(note.read_text()))


def in_posydon(default: Path, folder: Path, n: int, target: str) -> None:
    """Print both studies. Each run has its own seed, and one default run serves both."""
    seeds = iter(range(FIRST_SEED, FIRST_SEED + 100))

    def run(name: str, variants: dict[str, Any]) -> dict[str, float]:
        ini = IniFile.read(default)
        ini.set(OPTIONS_SECTION, "number_of_binaries", n)
        ini.set(OPTIONS_SECTION, "entropy", next(seeds))
        enable_tracks(ini)
        enable_sampling(ini, target, variants=variants)
        return timed_run(ini, folder / name)

    for study, variants in STUDIES.items():
        joint = run(study, variants)
        alone = pd.DataFrame([run("alone_" + name, {name: one}) for name, one in variants.items()])
        paired = [folder / study / name / FILE for name in variants]
        separate = [folder / f"alone_{name}" / name / FILE for name in variants]
        ours, theirs = compare(paired), compare(separate)
        columns = ["model", "rate", "rate_error", "ratio", "ratio_error", "ratio_low", "ratio_high"]
        for table in ours, theirs:
            print(table[[*columns, "effective_binaries", "draws"]].to_string(index=False))
        apart = (ours["rate"] - theirs["rate"]) / np.hypot(ours["rate_error"], theirs["rate_error"])
        print(f"{study}: rates differ by {apart.round(1).tolist()} errors")
        print(f"CPU seconds together {joint}, and alone {alone.sum().to_dict()}")
        time = joint["evolving"] / alone["evolving"].sum()
        print_cost(time, *([terms(path) for path in paths] for paths in (paired, separate)))


def terms(path: Path) -> np.ndarray:
    result = read_population(path)[0].result
    return result.weights * result.hits


def ratio_variance(runs: np.ndarray, paired: bool) -> float:
    """Return the summed squared relative errors of the ratios to the first of (k, n) terms."""
    with np.errstate(invalid="ignore"):
        first, *others = runs / runs.sum(axis=1, keepdims=True) - 1 / runs.shape[1]
    return float(np.sum((others - first) ** 2 if paired else np.square(others) + first**2))


def print_cost(time: float, paired: list[np.ndarray], separate: list[np.ndarray]) -> None:
    """Print the share of the separate runs' CPU time at which variants have the same errors."""
    ours, theirs, rng = np.array(paired), np.array(separate), np.random.default_rng(0)
    variance = ratio_variance(ours, True) / ratio_variance(theirs, False)
    pairing = ratio_variance(ours, True) / ratio_variance(ours, False)
    again = [
        ratio_variance(rng.choice(ours, ours.shape[1], axis=1), True)
        / ratio_variance(np.array([rng.choice(one, len(one)) for one in theirs]), False)
        for _ in range(N_RESAMPLINGS)
    ]
    low, high = time * np.nanquantile(again, [0.16, 0.84])
    print(
        f"Time {time:.2f} x variance {variance:.2f} (from pairing alone {pairing:.2f}) = "
        f"cost {time * variance:.2f} (68%: {low:.2f} to {high:.2f})",
        flush=True,
    )


def kick_picture(folder: Path, output: Path) -> None:
    """Draw the worked example from the kick runs that `in_posydon` left in `folder`."""
    paths = [folder / "kicks" / name / FILE for name in ("weak", "default", "strong")]
    table = compare(paths, reference="default")
    print(table.to_string())
    with figure_file(output) as figure:
        plot_comparison(table, figure)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("part", choices=["coverage", "posydon", "picture"])
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--target", default="LMXB")
    parser.add_argument(
        "--folder", type=Path, default=Path("variants"), help="keeps POSYDON's runs"
    )
    parser.add_argument("-o", "--output", type=Path, default=Path("docs/images/kicks.png"))
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    n, n_seeds = (200, 2) if args.quick else (args.draws, args.seeds)
    if args.part == "coverage":
        print(f"{n:,} draws, {n_seeds} seeds\n{coverage(n, n_seeds).round(3).to_string()}")
    elif args.part == "posydon":
        in_posydon(use_standin(args.data), args.folder.absolute(), n, args.target)
    else:
        kick_picture(args.folder, args.output)


if __name__ == "__main__":
    main()
