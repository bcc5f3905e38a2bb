"""The luminosity function of real POSYDON runs: plain, importance-sampled and with finer rows."""

import contextlib
import logging
import tempfile
import warnings
from pathlib import Path

import pandas as pd

from benchmarks.common import argument_parser, use_standin
from benchmarks.xlf_snapshots import DURATION, LEVELS, sigmas, with_errors, with_standard_error
from posydon_sampling import run_population
from posydon_sampling.run.enable import enable_sampling
from posydon_tracks import XrayModel, luminosity_function, weights_per_solar_mass
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import GRID_SECTIONS, enable_tracks
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION
from posydon_tracks.interpolation.tracks import DEFAULT_TOLERANCE

BRIGHT = {
    "kind": "XRB",
    "observed": {"lg_mtransfer_rate": (-7, 2.5)},
    "n_sigma": 1,
    "name": "bright",
}
# Where the few sources that shine for tens of Myr are born.
CORNER = {
    "primary_mass_min": 25.0,
    "primary_mass_max": 50.0,
    "secondary_mass_min": 3.0,
    "secondary_mass_max": 8.0,
    "orbital_period_min": 10.0,
    "orbital_period_max": 2000.0,
}


def evolve(
    default_ini: Path,
    folder: Path,
    n: int,
    method: str = "prior",
    tolerance: float = DEFAULT_TOLERANCE,
    detached_rows: int = 100,
    limits: dict | None = None,
) -> Path:
    """Evolve the default population for 100 Myr, unless `folder` already holds the result."""
    path = folder / "1e+00_Zsun_population.h5"
    if not path.exists():
        ini = IniFile.read(default_ini)
        ini.set(OPTIONS_SECTION, "number_of_binaries", n)
        ini.set(OPTIONS_SECTION, "max_simulation_time", DURATION)
        ini.set(OPTIONS_SECTION, "entropy", 1 if method == "prior" else 2)
        for key, value in (limits or {}).items():
            ini.set(OPTIONS_SECTION, key, value)
        enable_tracks(ini, detached_rows)
        for section in GRID_SECTIONS:
            ini.set(section, "track_tolerance", tolerance)
        enable_sampling(ini, "XRB" if method == "prior" else ["XRB", BRIGHT], method=method)
        folder.mkdir(parents=True, exist_ok=True)
        with contextlib.chdir(folder):
            ini.write("params.ini")
            run_population("params.ini", workers=2)
    return path


def function_of(path: Path, model: XrayModel | None = None) -> pd.DataFrame:
    table = luminosity_function(path, luminosities=LEVELS, per="simulated", model=model)
    return with_standard_error(table)


def snapshot_variance(path: Path) -> pd.Series:
    """Return the variance that a plain run would have if each binary were seen at one age."""
    squared = XrayModel(function=lambda rows: (rows["luminosity"], rows["visibility"] ** 2))
    weight = weights_per_solar_mass(path, within_target=True).mean()
    return DURATION * weight * function_of(path, squared)["total"]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--keep", type=Path, help="folder in which to keep, and find, the runs")
    args = parser.parse_args()
    ini = use_standin(args.data)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    n, n_sampled, n_paired = (200, 200, 100) if args.quick else (40000, 16000, 800)
    with tempfile.TemporaryDirectory() as temporary:
        folder = (args.keep or Path(temporary)).resolve()
        plain_run = evolve(ini, folder / "plain", n)
        plain, variance = function_of(plain_run), snapshot_variance(plain_run)
        sampled = function_of(evolve(ini, folder / "sampled", n_sampled, "adaptive"))
        corner = [
            function_of(evolve(ini, folder / f"corner_{method}", n_paired, method, limits=CORNER))
            for method in ("prior", "adaptive")
        ]
        usual, finer, denser = (
            function_of(evolve(ini, folder / name, n_paired, **rows))["total"]
            for name, rows in [
                ("usual", {}),
                ("finer", {"tolerance": DEFAULT_TOLERANCE / 10}),
                ("denser", {"detached_rows": 1000}),
            ]
        )
    table = {
        "plain": with_errors(plain),
        "fewer_than_snapshots": variance / plain["total_error"] ** 2,
        "sampled": with_errors(sampled),
        "sampled_sigmas": sigmas(sampled, plain),
        "corner_plain": with_errors(corner[0]),
        "corner_sampled": with_errors(corner[1]),
        "corner_sigmas": sigmas(corner[1], corner[0]),
        "finer_rows_%": 100 * (finer / usual - 1),
        "1000_detached_rows_%": 100 * (denser / usual - 1),
    }
    print(f"Sources per Msun/yr simulated; {n:,} plain and {n_sampled:,} sampled binaries")
    print(pd.DataFrame(table).to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
