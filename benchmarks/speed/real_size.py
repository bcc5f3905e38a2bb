"""A step's start on a grid with as many runs as POSYDON's HMS-HMS grid."""

import shutil
import warnings
from pathlib import Path

import h5py
import numpy as np

from benchmarks.common import cpu_seconds
from benchmarks.speed.clock import megabytes
from benchmarks.standin_steps import make_binary, simulation, take_step

REAL_RUNS = 23_596
_FILE = "1e+00_Zsun.h5"
_SHIFT = 0.05  # of the initial masses and periods, so that no two runs are the same


def enlarged(source: Path, folder: Path, n_runs: int) -> Path:
    """Copy a grid's folder with its runs repeated, and the small grid's interpolator."""
    shutil.copytree(source, folder, copy_function=shutil.copyfile)
    with h5py.File(folder / _FILE, "r+") as file:
        n_own = len(file["relative_file_paths"])
        runs = np.arange(n_runs) % n_own
        tables = ["relative_file_paths", "grid/initial_values", "grid/final_values"]
        for name in [*tables, *(table.name for table in file["grid/SN_MODELS"].values())]:
            rows = file.pop(name)[()][runs]
            if name == "grid/initial_values":
                shifts = 1 + _SHIFT * (np.arange(n_runs) // n_own) * n_own / n_runs
                for axis in ("star_1_mass", "star_2_mass", "period_days"):
                    rows[axis] *= shifts
            file.create_dataset(name, data=rows, compression="gzip")
        for run in range(n_own, n_runs):
            file[f"grid/run{run}"] = file[f"grid/run{runs[run]}"]
    return folder


def start_step(ini: Path, folder: Path, tracks: bool) -> tuple[float, float]:
    """Return the CPU time until one binary is through, and the private MB added by 100 more.

    POSYDON's own imports are not counted, and ours are.
    """
    from posydon.binary_evol.simulationproperties import SimulationProperties

    warnings.simplefilter("ignore")
    SimulationProperties.from_ini(str(ini))
    before = megabytes("RssAnon")

    def start() -> object:
        properties = simulation(ini, "HMS_HMS", tracks, {"HMS_HMS_path": str(folder)})
        take_step(make_binary(properties, "HMS_HMS", (20, 14, 20)), "HMS_HMS")
        return properties

    time, properties = cpu_seconds(start)
    for period in np.geomspace(2, 2000, 100):
        take_step(make_binary(properties, "HMS_HMS", (20, 14, period)), "HMS_HMS")
    return time, megabytes("RssAnon") - before
