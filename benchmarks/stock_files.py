"""A warm start from a stock file, its replay, and Moe & Di Stefano's prior."""

import logging
import warnings
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.common import argument_parser, cpu_seconds, empty_folder, run_stock_job, use_standin
from benchmarks.population_file import SETTINGS
from benchmarks.sampling_targets import frozen_cosmic
from benchmarks.toy_stock_file import write_stock_file
from posydon_sampling import Prior, Result, read_population, replay, run_population
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.enable import enable_sampling
from posydon_sampling.run.saved_histories import SavedHistories
from posydon_sampling.run.settings import SamplingSettings
from posydon_sampling.targets import Targets
from posydon_tracks import weights_per_solar_mass
from posydon_tracks.common.physics.moe import MOE_SCHEME
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION

STOCK_SEED = 20270102
BIRTH = ("S1_mass", "S2_mass", "orbital_period")
IsHit = Callable[[np.ndarray], np.ndarray]


def default_ini(args: Namespace, n: int, seed: int, **options: object) -> IniFile:
    """Return POSYDON's default ini for the stand-in grids."""
    ini = IniFile.read(use_standin(args.data))
    for key, value in {"number_of_binaries": n, "entropy": seed, **options}.items():
        ini.set(OPTIONS_SECTION, key, value)
    return ini


def short_stock_job(args: Namespace, n: int, **options: object) -> Path:
    """Return a stock population whose merged and disrupted binaries were not evolved further."""
    ini = default_ini(args, n, STOCK_SEED, **options)
    ini.add_hook("benchmarks.short_cuts", "ShortCuts", {})
    return run_stock_job(ini, Path("stock").absolute())


def sampled(ini: IniFile, target: str, **settings: object) -> tuple[Result, float]:
    """Return the result of ``run``, and the mean mass of a draw."""
    enable_sampling(ini, target, **settings)
    with empty_folder():
        ini.write("params.ini")
        [population] = read_population(run_population("params.ini")[0])
    return population.result, population.mean_mass


def cheap_run(options: dict, seed: int, is_hit: IsHit, warm_start: str | None = None) -> Result:
    """Return the result of a run's own sampler, with `is_hit` in the place of POSYDON."""
    config = RunConfig(SamplingSettings("DCO", warm_start=warm_start), options, 1.0, seed)
    sampler = config.new_sampler()
    while not sampler.done:
        draws = sampler.ask()
        sampler.tell(draws, is_hit(draws.points))
    return sampler.result()


def under_prior(prior: Prior, is_hit: IsHit) -> IsHit:
    """Move a function of the default prior's cube to that of another `prior`."""
    return lambda points: of_births(prior.transform(points[:, : prior.n_dim]), is_hit)


def of_births(births: dict[str, np.ndarray], is_hit: IsHit) -> np.ndarray:
    """Evaluate a function of the default prior's cube at `births`; it is 0 for a single star."""
    pairs = {name: births[name] for name in BIRTH}
    points = Prior(SETTINGS).locate(pairs, np.zeros((len(births["S1_mass"]), 3)))
    return is_hit(np.nan_to_num(points).clip(0, 1 - 1e-12)) * (births["S2_mass"] > 0)


def report_errors(label: str, results: list[Result], truth: float) -> None:
    errors = np.array([one.rate for one in results]) / truth - 1
    low, high = np.array([one.rate_interval for one in results]).T
    print(
        f"{label}: bias {errors.mean():+.1%} +- {stats.sem(errors):.1%}, "
        f"rms error {np.sqrt(np.mean(errors**2)):.1%}, "
        f"coverage {np.mean((low <= truth) & (truth <= high)):.0%}, "
        f"{np.mean([one.n_hits for one in results]):.0f} hits",
        flush=True,
    )


def warm_cheap(args: Namespace) -> None:
    """Frozen COSMIC mergers. Each seed has a stock file of its own, with the run's entropy."""
    problem, (n_stock, n) = frozen_cosmic("DCO"), (500, 300) if args.quick else (5000, 3000)
    starts = {"cold": None, "stock file": {}, "other prior": {"primary_mass_min": 12.0}}
    for label, prior in starts.items():
        results = []
        for seed in args.seeds:
            if prior is not None:
                merges = under_prior(Prior(SETTINGS | prior), problem.simulator(10**6 + seed))
                write_stock_file(Path("stock.h5"), n_stock, merges, seed, **prior)
            is_hit = under_prior(Prior(SETTINGS), problem.simulator(seed))
            start = None if prior is None else "stock.h5"
            results.append(cheap_run(SETTINGS | {"number_of_binaries": n}, seed, is_hit, start))
        report_errors(label, results, problem.rate)


def warm_posydon(args: Namespace) -> None:
    """DCO runs on the stand-in grids, with and without one stock file."""
    path, rows = args.stock or short_stock_job(args, 20 if args.quick else 5000), []
    for seed in args.seeds:
        for label, start in {"warm": str(path), "cold": None}.items():
            ini = default_ini(args, 20 if args.quick else 3000, seed)
            result, _ = sampled(ini, "DCO", warm_start=start)
            rows.append((label, result.rate, result.rate_error, result.n_hits, result.ess))
            print(seed, *rows[-1], *result.rate_interval, flush=True)
    table = pd.DataFrame(rows, columns=["start", "rate", "error", "hits", "effective hits"])
    print(table.groupby("start").agg(["mean", "std"]))


def replayed(args: Namespace) -> None:
    """The first binaries of a stock file."""
    ini = default_ini(args, n := 5 if args.quick else 150, 2027)
    path = args.stock or run_stock_job(ini, Path("stock").absolute())
    again = replay(path, range(n))
    print(pd.read_hdf(again, "oneline").filter(like="sampling_replay_").sum())
    for name in (path, again):
        lengths = pd.read_hdf(name, "history").groupby(level=0).size()[:n]
        print(f"{name.name}: a median of {lengths.median():g} rows")


def moe_draws(args: Namespace) -> None:
    """POSYDON's own draws beside ours, and their frozen COSMIC mergers beside sampled runs'."""
    use_standin(args.data)
    from posydon.popsyn.binarypopulation import BinaryGenerator

    options, n = SETTINGS | {"eccentricity_scheme": MOE_SCHEME}, 1000 if args.quick else 300_000
    generator, rng = BinaryGenerator(RNG=np.random.default_rng(1)), np.random.default_rng(2)
    seconds, theirs = cpu_seconds(
        lambda: generator.draw_initial_samples(number_of_binaries=n, **options)
    )
    own_seconds, ours = cpu_seconds(lambda: Prior(options).transform(rng.random((n, 5))))
    print(f"{n:,} draws: POSYDON {seconds:.1f} s, ours {own_seconds:.2f} s")
    for name in ("S1_mass", "S2_mass", "orbital_period", "eccentricity"):
        samples = (np.nan_to_num(values[name], nan=-1) for values in (ours, theirs))
        print(f"{name}: p = {stats.ks_2samp(*samples, method='asymp').pvalue:.2f}")
    print("single:", *(f"{np.isnan(values['S2_mass']).mean():.4f}" for values in (ours, theirs)))
    located = Prior(options).locate({name: theirs[name] for name in ours}, rng.random((n, 5)))
    print("their quantiles are uniform: p =", stats.kstest(located, "uniform").pvalue.round(2))

    problem, prior = frozen_cosmic("DCO"), Prior(options)
    chances, masses = (
        of_births(theirs, problem.chance),
        np.nansum([theirs[k] for k in BIRTH[:2]], 0),
    )
    per_mass = chances.sum() / masses.sum()
    error = stats.sem(chances / chances.mean() - masses / masses.mean())
    print(f"plain: {per_mass:.4g} mergers per Msun, +- {error:.1%}")
    options["number_of_binaries"] = 300 if args.quick else 3000
    results = [cheap_run(options, s, under_prior(prior, problem.simulator(s))) for s in args.seeds]
    report_errors("sampled", results, per_mass * prior.mean_mass)


def moe_rate(args: Namespace) -> None:
    """X-ray binaries per solar mass, from a stock job and from sampled runs."""
    n, options = 30 if args.quick else 300, {"orbital_period_scheme": MOE_SCHEME}
    path = short_stock_job(args, n, **options)
    from posydon.popsyn.independent_sample import _gen_Moe_17_PsandQs as tables

    ours = Prior(SETTINGS | options).births.binary_fraction(tables.M1v[tables.M1v > 1])
    theirs = tables.cumPbindist.max(axis=0)[tables.M1v > 1].clip(max=1)
    print(f"binary fractions differ from POSYDON's table by {np.abs(ours - theirs).max():.1g}")
    weights = weights_per_solar_mass(path)
    [verdict] = SavedHistories.read(path, weights.index, Targets("XRB")).verdicts
    terms = weights * verdict.hits[:, 0] * (pd.read_hdf(path, "oneline")["FAILED"] == 0)
    print(f"stock: {terms.sum():.3g} +- {terms.std() * np.sqrt(n):.2g}", flush=True)
    for seed in args.seeds:
        result, mass = sampled(default_ini(args, n, seed, **options), "XRB")
        print(f"sampled: {result.rate / mass:.3g} +- {result.rate_error / mass:.2g}", flush=True)


def main() -> None:
    parts = {f.__name__: f for f in (warm_cheap, warm_posydon, replayed, moe_draws, moe_rate)}
    parser = argument_parser(__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("seeds", type=int, nargs="*", default=[1, 2], help="the first and the last")
    parser.add_argument("--stock", type=lambda name: Path(name).absolute(), help="a stock file")
    args = parser.parse_args()
    args.seeds, args.data = range(args.seeds[0], args.seeds[-1] + 1), args.data.absolute()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    with empty_folder():
        parts[args.part](args)


if __name__ == "__main__":
    main()
