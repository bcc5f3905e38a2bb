"""Rates under the ini hook beside a plain POSYDON run and an exact rate."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import toy_posydon
from benchmarks.common import argument_parser, run_stock_job, use_standin
from benchmarks.toy_posydon import toy_ini
from posydon_sampling.core.record import Record
from posydon_sampling.core.result import Result
from posydon_sampling.population import read_population
from posydon_sampling.run.config import OPTIONS_SECTION, RunConfig
from posydon_sampling.run.draw_queue import SingleJob
from posydon_sampling.run.enable import enable_sampling
from posydon_sampling.run.streams import reseed
from posydon_sampling.targets import Target
from posydon_tracks.common.populations.weights import weights_per_solar_mass
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import enable_tracks

FAILING, BINARY_FRACTION = 0.05, 0.7


def select_xrbs(history: pd.DataFrame, oneline: pd.DataFrame, channels: Any) -> pd.DataFrame:
    """Select, from the saved rows alone, the binaries that finished and were X-ray binaries."""
    was_xrb = history.groupby(level=0).apply(Target("XRB"))
    return oneline.loc[was_xrb & (oneline["FAILED"] == 0), ["metallicity"]].assign(time=0.0)


def describe(weights: pd.Series, n: int) -> str:
    """Return the sum of the hits' `weights` among `n` draws, with its standard error."""
    error = np.sqrt((weights**2).sum() - weights.sum() ** 2 / n)
    return f"{weights.sum():.3e} +- {error:.1e}"


def compare_with_plain(default_ini: Path, folder: Path, n: int) -> None:
    """Print X-ray binaries per solar mass from a stock run and from one with both plugins."""
    from posydon.popsyn.synthetic_population import Population

    from posydon_sampling.plugin.weights import calculate_model_weights

    for name, seed in (("plain", 1), ("sampled", 2)):
        ini = IniFile.read(default_ini)
        ini.set(OPTIONS_SECTION, "number_of_binaries", n)
        ini.set(OPTIONS_SECTION, "entropy", seed)
        if name == "sampled":
            enable_tracks(ini)
            enable_sampling(ini, "XRB")
        path = folder / name / "1e+00_Zsun_population.h5"
        if not path.exists():
            run_stock_job(ini, path.parent)
        xrbs = Population(str(path)).create_transient_population(select_xrbs, "xrb")
        if name == "sampled":
            all_stars = calculate_model_weights(xrbs, "all")
            print(read_population(path)[0].result.summary())
        else:
            all_stars = xrbs.calculate_model_weights("all")
        simulated = weights_per_solar_mass(path)[all_stars.index]
        print(
            f"{name}: {len(simulated)} X-ray binaries of {n}; per Msun simulated "
            f"{describe(simulated, n)}, per Msun of all stars {describe(all_stars['all'], n)}"
        )


def toy_job(ini: IniFile, folder: Path) -> Result:
    """Return the result of a POSYDON job with the toy physics."""
    return read_population(run_stock_job(ini, folder / "toy"))[0].result


def toy_job_without_posydon(ini: IniFile) -> Result:
    """Return the same result as `toy_job`, from the same draws and random numbers, far sooner."""
    (config,) = RunConfig.from_ini(ini)
    run, generator = SingleJob(config), np.random.default_rng()
    for draws in run:
        chances = []
        for index in draws.index:
            reseed(generator, config.seed, config.metallicity, index)
            chances.append(generator.random(2))
        fate, luck = np.transpose(chances)
        values = config.prior.transform(draws.points)
        hits = toy_posydon.merges(values["S1_mass"], values["separation"], luck)
        run.tell(Record.of(draws, 1, hits, fate < FAILING))
    return run.result()


def compare_with_exact(folder: Path, n: int, n_seeds: int) -> None:
    """Print the toy physics' rate over the exact one, with single stars and failures."""
    exact = toy_posydon.RATE * (1 - FAILING) * BINARY_FRACTION

    def ini_for(method: str, seed: int) -> IniFile:
        options = {"number_of_binaries": n, "binary_fraction_const": BINARY_FRACTION}
        ini = toy_ini(FAILING, entropy=seed, **options)
        enable_sampling(ini, "DCO", method=method)
        return ini

    for method in ("adaptive", "stroopwafel"):
        results = [toy_job_without_posydon(ini_for(method, seed)) for seed in range(n_seeds)]
        ratios, low, high = np.array([(one.rate, *one.rate_interval) for one in results]).T / exact
        same = np.isclose(toy_job(ini_for(method, 0), folder).rate, results[0].rate, 1e-12, 0)
        print(
            f"{method}: rate / exact = {ratios.mean():.3f} +- "
            f"{ratios.std(ddof=1) / np.sqrt(n_seeds):.3f}; 95% intervals cover "
            f"{np.mean((low <= 1) & (high >= 1)):.0%}; same rate inside POSYDON: {same}"
        )


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("parts", nargs="*", help="plain or exact; both by default")
    parser.add_argument("--keep", type=Path, help="keep the stand-in runs here, and reuse them")
    args = parser.parse_args()
    default_ini, parts = use_standin(args.data), args.parts or ["plain", "exact"]
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if "plain" in parts:
            compare_with_plain(default_ini, args.keep or folder, 100 if args.quick else 1200)
        if "exact" in parts:
            compare_with_exact(folder, *((50, 2) if args.quick else (600, 300)))


if __name__ == "__main__":
    main()
