"""Make a grid and a validation file from COSMIC (Breivik et al. 2020); by default the demo's."""

import argparse
import contextlib
import itertools
import tempfile
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

from benchmarks.grid_files import Run, write_grid
from posydon_tracks.common.physics.columns import OFF
from posydon_tracks.interpolation.tracks.thinning import rows_to_keep

DEMO_FOLDER = Path(__file__).resolve().parents[1] / "posydon_tracks" / "data"
MASS_RATIOS = (0.45, 0.9)
PERIODS = (3.0, 5000.0)
TOLERANCE = 0.02

FIRST_REMNANT_TYPE = 10
UNSTABLE_EVENTS = (5, 6, 7)  # contact, coalescence, common envelope


def evolve(point: np.ndarray, metallicity: float) -> Run:
    """Follow a binary of (log M1, q, log P) to its first remnant, contact or common envelope."""
    from cosmic.evolve import Evolve
    from cosmic.sample.initialbinarytable import InitialBinaryTable
    from cosmic.utils import get_default_BSE_settings

    initial = m1, m2, period = 10 ** point[0], point[1] * 10 ** point[0], 10 ** point[2]
    binary = InitialBinaryTable.InitialBinaries(m1, m2, period, 0.0, 60.0, 1, 1, metallicity)
    settings = {**get_default_BSE_settings(), "pts1": 0.01, "pts2": 0.005, "pts3": 0.01}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        events, steps, *_ = Evolve.evolve(
            binary.assign(randomseed=-1), pool=SimpleNamespace(map=map), BSEDict=settings, dtp=0
        )
    has_remnant = events[["kstar_1", "kstar_2"]].max(axis=1) >= FIRST_REMNANT_TYPE
    last = events[has_remnant | events["evol_type"].isin(UNSTABLE_EVENTS)].iloc[0]
    rows = _rows(steps[steps["tphys"] < last["tphys"]].drop_duplicates("tphys"))
    if last["evol_type"] in UNSTABLE_EVENTS:
        return Run(initial, "unstable_MT", rows)
    return Run(initial, "stable_MT" if rows["lg_mtransfer_rate"].max() > OFF else "no_MT", rows)


def _rows(steps: pd.DataFrame) -> dict[str, np.ndarray]:
    loss = np.maximum(*(-steps[f"deltam_{n}"] * (steps[f"RRLO_{n}"] >= 1) for n in (1, 2)))
    table = {
        "time": 1e6 * steps["tphys"],
        "orbital_period": steps["porb"],
        "lg_mtransfer_rate": np.log10(loss.clip(10**OFF)),
    }
    for star in (1, 2):
        table[f"S{star}_mass"] = steps[f"mass_{star}"]
        for name, source in [("L", "lum"), ("R", "rad"), ("Teff", "teff")]:
            table[f"S{star}_log_{name}"] = np.log10(steps[f"{source}_{star}"])
    values = np.column_stack(list(table.values()))
    return dict(zip(table, values[rows_to_keep(values, list(table), TOLERANCE)].T, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=DEMO_FOLDER)
    parser.add_argument("--shape", type=int, nargs=3, default=(7, 6, 15), help="M1, q, P")
    parser.add_argument("--masses", type=float, nargs=2, default=(10.0, 22.0), help="range of M1")
    parser.add_argument("--metallicity", type=float, default=0.004)
    parser.add_argument("--validation", type=int, default=120, help="number of random runs")
    parser.add_argument("--quick", action="store_true", help="a tiny grid, as a smoke test")
    args = parser.parse_args()
    if args.quick and args.folder == DEMO_FOLDER:
        parser.error("--quick needs --folder")
    args.folder.mkdir(exist_ok=True)
    shape, n_random = ((2, 2, 2), 2) if args.quick else (args.shape, args.validation)

    low, high = np.transpose([np.log10(args.masses), MASS_RATIOS, np.log10(PERIODS)])
    lattice = np.array(list(itertools.product(*map(np.linspace, low, high, shape))))
    scattered = np.random.default_rng(0).uniform(low, high, (n_random, 3))
    for name, points in [("grid.h5", lattice), ("validation.h5", scattered)]:
        path = args.folder.resolve() / name
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):  # for fort.99
            runs = (evolve(point, args.metallicity) for point in points)
            write_grid(path, runs, single_precision=True)
        print(f"{path}: {len(points)} runs, {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
