"""Whole lives of default binaries: gaps, times in each stage, inspirals, and the job's cost."""

import contextlib
import io
import logging
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import argument_parser, cpu_seconds, run_stock_job, use_standin
from benchmarks.tracks_on_off import differing, fates, stopped_in_grid
from posydon_tracks import TimeSeries, XrayModel
from posydon_tracks.analysis.chunks import read_chunks
from posydon_tracks.analysis.intervals import Intervals
from posydon_tracks.commands import main as tracks_command
from posydon_tracks.common.physics.constants import period_from_separation, separation_from_period
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import enable_tracks
from posydon_tracks.ini.phases import DETACHED_SECTIONS, GRID_SECTIONS
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION

JOBS = ("default", "stock", "posydon_end", "dense")
DENSE_ROWS = 2000
GIANT = "{S}_state.str.startswith('H-rich') and {S}_log_R > 2"
STAGES = {
    "giant, R > 100 Rsun": GIANT,
    "supergiant, R > 1000 Rsun": GIANT.replace("> 2", "> 3"),
    "hydrogen shell burning": "{S}_state == 'H-rich_Shell_H_burning'",
    "stripped star": "{S}_state.str.startswith('stripped_He')",
    "after core helium burning": "{S}_state.str.endswith('depleted')",
}
XRAY_LEVELS = (1e35, 1e37, 1e39)


def job_ini(default: Path, job: str, binaries: int, seed: int) -> IniFile:
    """Return the ini file of one of the `JOBS`."""
    ini = IniFile.read(default)
    ini.set(OPTIONS_SECTION, "entropy", seed)
    ini.set(OPTIONS_SECTION, "number_of_binaries", binaries)
    if job != "stock":
        enable_tracks(ini, end_state="posydon" if job == "posydon_end" else None)
    if job == "dense":
        ini.set(OPTIONS_SECTION, "dump_rate", 20)
        for section in (*GRID_SECTIONS, *DETACHED_SECTIONS):
            ini.set(section, "track_tolerance", 0)
        for section in DETACHED_SECTIONS:
            ini.set(section, "n_o_steps_history", DENSE_ROWS)
    return ini


def years_in_stages(path: Path) -> pd.DataFrame:
    """Return the years that each binary's stars spend in each stage, and that it shines."""
    series, model = TimeSeries(path), XrayModel()
    years = {
        name: sum(series.time_spent(text.format(S=star))["duration"] for star in ("S1", "S2"))
        for name, text in STAGES.items()
    }
    shines = "accretor_state in ['NS', 'BH']"
    for level in XRAY_LEVELS:
        bright = series.time_spent(shines, lambda rows, at=level: model.luminosity(rows) > at)
        years[f"X-ray source, L > {level:.0e} erg/s"] = bright["duration"]
    return pd.DataFrame(years)


def report_rows(path: Path, dense: Path) -> None:
    """Print what the default rows leave unknown, and how they compare with the dense ones."""
    gaps = sum(int((~Intervals(chunk).resolved).sum()) for chunk in read_chunks(path))
    rows = pd.read_hdf(path, "history").groupby("binary_index").size()
    print(f"Unresolved intervals: {gaps}. Rows a binary: median {rows.median()}, most {rows.max()}")
    with contextlib.redirect_stdout(io.StringIO()):
        status = tracks_command(["xlf", str(path)])
    print(f"`posydon-tracks xlf` with no option exits with {status}")
    ours, truth = years_in_stages(path), years_in_stages(dense)
    each = (ours / truth - 1).abs()[truth > 0]
    errors = {
        "binaries": each.count(),
        "sum_%": 100 * (ours.sum() / truth.sum() - 1),
        "median_%": 100 * each.median(),
        "90th_%": 100 * each.quantile(0.9),
    }
    print(pd.DataFrame(errors).round(2).to_string())


def report_inspirals(default: Path, count: int, seed: int) -> None:
    """Compare the time below a period with the solution inside POSYDON's own step."""
    from posydon.binary_evol.binarystar import BinaryStar
    from posydon.binary_evol.simulationproperties import SimulationProperties
    from posydon.binary_evol.singlestar import SingleStar

    properties = SimulationProperties.from_ini(str(default))
    for name in ("flow", "step_dco", "step_end"):
        properties.load_a_step(name, properties.kwargs[name], metallicity=1.0)
    properties.max_simulation_time = 1e30
    rng, errors = np.random.default_rng(seed), []
    for eccentricity in np.r_[0.0, 1 - 10 ** rng.uniform(-3, 0, count - 1)]:
        masses = 10 ** rng.uniform(0.1, 1.5, 2)
        period = 10 ** rng.uniform(-1, 0) / (1 - eccentricity**2) ** 1.3
        stars = [SingleStar(mass=mass, state="BH" if mass > 2.5 else "NS") for mass in masses]
        orbit = {"orbital_period": period, "eccentricity": eccentricity}
        orbit["separation"] = float(separation_from_period(masses.sum(), period))
        binary = BinaryStar(*stars, 0, properties, time=1e7, state="detached", event=None, **orbit)
        binary.evolve()
        series = TimeSeries(binary.to_df(extra_columns={"step_names": "string"}))
        solution = properties.step_dco.res
        left = solution.t[-1] - solution.t
        periods = period_from_separation(masses.sum(), solution.y[0])
        for at in np.linspace(1, np.flatnonzero(left > 1)[-1], 5).astype(int):
            found = series.time_spent(f"orbital_period < {periods[at]}")["duration"].item()
            errors.append(abs(found / left[at] - 1))
    print(f"{count} inspirals, to their last year: the worst time is off by {max(errors):.4%}")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--binaries", type=int, default=500)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--folder", type=Path, help="keep the populations here, and reuse them")
    args = parser.parse_args()
    default = use_standin(args.data)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        # No timed job is to pay for imports, compiling or fitting.
        run_stock_job(job_ini(default, "default", 2, args.seed), Path(scratch, "first"))
        paths = {}
        for job in JOBS:
            folder = (args.folder or Path(scratch)).absolute() / job
            paths[job] = folder / "1e+00_Zsun_population.h5"
            if not paths[job].exists():
                ini = job_ini(default, job, 10 if args.quick else args.binaries, args.seed)
                seconds, _ = cpu_seconds(lambda ini=ini, folder=folder: run_stock_job(ini, folder))
                print(f"Job {job}: {seconds:.1f} CPU s, {paths[job].stat().st_size / 1e6:.1f} MB")
        (stock, _), (ours, history) = fates(paths["stock"]), fates(paths["posydon_end"])
        changed = differing(stock, ours).difference(stopped_in_grid(history))
        print(f"Binaries that differ from stock with end_state = 'posydon': {list(changed)}")
        report_rows(paths["default"], paths["dense"])
    report_inspirals(default, 3 if args.quick else 100, args.seed)


if __name__ == "__main__":
    main()
