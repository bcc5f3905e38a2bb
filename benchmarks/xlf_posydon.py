"""Run the manual's luminosity function in POSYDON, draw it, and compare it with plain draws."""

import contextlib
import logging
import tempfile
import warnings
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd

from benchmarks.aimed_xlf import LEVELS
from benchmarks.common import ROOT, argument_parser, use_standin
from benchmarks.xlf_snapshots import DURATION
from posydon_sampling import read_population, run_population
from posydon_sampling.run.enable import enable_sampling
from posydon_tracks import luminosity_function
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import enable_tracks
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION
from posydon_tracks.plots import plot_luminosity_function
from posydon_tracks.plots.style import figure_file

PICTURE = ROOT / "docs" / "images" / "luminosity-function.png"
N = 3000


def evolve(default_ini: Path, folder: Path, n: int, target: object = "XLF") -> Path:
    """Evolve the default population for 100 Myr, unless `folder` already holds the result."""
    path = folder / "1e+00_Zsun_population.h5"
    if not path.exists():
        ini = IniFile.read(default_ini)
        ini.set(OPTIONS_SECTION, "number_of_binaries", n)
        ini.set(OPTIONS_SECTION, "max_simulation_time", DURATION)
        ini.set(OPTIONS_SECTION, "entropy", 1000)
        enable_tracks(ini, detached_rows=100)
        enable_sampling(ini, target)
        folder.mkdir(parents=True, exist_ok=True)
        with contextlib.chdir(folder):
            ini.write("params.ini")
            run_population("params.ini")
    return path


def figures(path: Path) -> pd.DataFrame:
    """Return the counts, and the effective binaries of this run and of as many plain draws."""
    (population,) = read_population(path)
    weights = pd.Series(population.result.weights, population.oneline.index)
    own, rooted = (
        luminosity_function(path, luminosities=LEVELS, weights=one)
        for one in (weights, np.sqrt(weights))
    )
    # With rooted weights, the sum of squares is that which plain draws would have.
    plain = (own["total"] / rooted["total"]) ** 2 * rooted["total_effective_binaries"]
    return luminosity_function(path, luminosities=LEVELS).filter(like="total").assign(plain=plain)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--keep", type=Path, help="folder in which to keep, and find, the run")
    parser.add_argument("-o", "--output", type=Path, default=PICTURE)
    args = parser.parse_args()
    ini = use_standin(args.data)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as temporary:
        path = evolve(ini, (args.keep or Path(temporary)).resolve(), 100 if args.quick else N)
        print(figures(path).to_string(float_format="{:.3g}".format))
        if not args.quick:
            matplotlib.rcdefaults()  # importing POSYDON sets its own style
            with figure_file(args.output, (6.4, 4.4)) as figure:
                table = luminosity_function(path)
                plot_luminosity_function(table, figure.subplots(), split="accretor")


if __name__ == "__main__":
    main()
