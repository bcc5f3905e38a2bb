"""Whole lives of default binaries: gaps, times in each stage, inspirals, and the job's cost."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_trapezoid, solve_ivp

from benchmarks.common import argument_parser, cpu_seconds, empty_folder, run_stock_job, use_standin
from benchmarks.tracks_on_off import differing, fates, stopped_in_grid
from posydon_tracks import TimeSeries, XrayModel
from posydon_tracks.analysis.chunks import read_chunks
from posydon_tracks.analysis.columns import TEXT_COLUMNS
from posydon_tracks.analysis.intervals import Intervals
from posydon_tracks.commands import main as tracks_command
from posydon_tracks.common.physics.constants import (
    MSUN,
    RSUN,
    YEAR,
    C,
    G,
    period_from_separation,
    separation_from_period,
)
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import enable_tracks
from posydon_tracks.ini.history_columns import SELECTED_BINARY_COLUMNS, SELECTED_STAR_COLUMNS
from posydon_tracks.ini.phases import DETACHED_SECTIONS, GRID_SECTIONS
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION

JOBS = ("stock", "default", "posydon_end")
DENSE_ROWS, DENSE_BATCH = 2000, 25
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
    """Return the ini file of one of the `JOBS`, or of the 'dense' one."""
    ini = IniFile.read(default)
    ini.set(OPTIONS_SECTION, "entropy", seed)
    ini.set(OPTIONS_SECTION, "number_of_binaries", binaries)
    if job != "stock":
        enable_tracks(ini, end_state="posydon" if job == "posydon_end" else None)
    if job == "dense":
        for section in (*GRID_SECTIONS, *DETACHED_SECTIONS):
            ini.set(section, "track_tolerance", 0)
        for section in DETACHED_SECTIONS:
            ini.set(section, "n_o_steps_history", DENSE_ROWS)
    return ini


def saved_columns(binary: Any) -> pd.DataFrame:
    """Return the columns that `enable` selects, faster than POSYDON's `to_df`."""
    lists = {name: getattr(binary, f"{name}_history") for name in SELECTED_BINARY_COLUMNS}
    for number, star in enumerate((binary.star_1, binary.star_2), 1):
        lists |= {f"S{number}_{x}": getattr(star, f"{x}_history") for x in SELECTED_STAR_COLUMNS}
    lists["step_names"] = binary.step_names
    table = pd.DataFrame(
        {x: pd.Series(lists[x], dtype=object if x in TEXT_COLUMNS else float) for x in lists}
    )
    return table.assign(binary_index=binary.index).set_index("binary_index")


def dense_years(ini: IniFile) -> Iterator[pd.DataFrame]:
    """Yield `years_in_stages` for the binaries of a job, whose rows would fill gigabytes."""
    from posydon.popsyn.synthetic_population import PopulationRunner

    ini.write("dense.ini")
    [population] = PopulationRunner("dense.ini").binary_populations
    indices, manager = range(population.number_of_binaries), population.manager
    for start in indices[::DENSE_BATCH]:
        batch = list(indices[start : start + DENSE_BATCH])
        population.evolve(indices=batch, optimize_ram=False, breakdown_to_df=False)
        yield years_in_stages(pd.concat(map(saved_columns, manager.binaries)))
        manager.remove(manager.binaries.copy())


def years_in_stages(path: Path | pd.DataFrame) -> pd.DataFrame:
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


def report_gaps(path: Path) -> None:
    """Print what the rows leave unknown."""
    gaps = sum(int((~Intervals(chunk).resolved).sum()) for chunk in read_chunks(path))
    rows = pd.read_hdf(path, "history").groupby("binary_index").size()
    print(f"Unresolved intervals: {gaps}. Rows a binary: median {rows.median()}, most {rows.max()}")
    with contextlib.redirect_stdout(io.StringIO()):
        status = tracks_command(["xlf", str(path)])
    print(f"`posydon-tracks xlf` with no option exits with {status}")


def report_stages(path: Path, truth: pd.DataFrame) -> None:
    """Compare the times in each stage with those of the same binaries with dense rows."""
    ours = years_in_stages(path).loc[truth.index]
    each = (ours / truth - 1).abs()[truth > 0]
    errors = {
        "binaries": each.count(),
        "sum_%": 100 * (ours.sum() / truth.sum() - 1),
        "median_%": 100 * each.median(),
        "90th_%": 100 * each.quantile(0.9),
    }
    print(pd.DataFrame(errors).round(2).to_string())


def peters(masses: np.ndarray, ends: np.ndarray, eccentricity: float) -> tuple[np.ndarray, ...]:
    """Return separations between two `ends`, in Rsun, and the years from each to the second.

    These are equations 5.6 and 5.7 of Peters (1964). POSYDON's own solution is too coarse to tell
    the last years of a very eccentric orbit.
    """

    def de_dln_a(_: float, e: np.ndarray) -> np.ndarray:
        return 19 / 12 * e * (1 - e**2) * (1 + 121 / 304 * e**2) / enhancement(e)

    def enhancement(e: np.ndarray) -> np.ndarray:
        return 1 + 73 / 24 * e**2 + 37 / 96 * e**4

    ln_a = np.linspace(*np.log(ends), 20_001)
    [e] = solve_ivp(de_dln_a, np.log(ends), [eccentricity], t_eval=ln_a, rtol=1e-11, atol=1e-14).y
    beta = 64 / 5 * (G * MSUN) ** 3 * masses.prod() * masses.sum() / C**5
    years = (np.exp(ln_a) * RSUN) ** 4 * (1 - e**2) ** 3.5 / (beta * enhancement(e) * YEAR)
    return np.exp(ln_a), cumulative_trapezoid(years[::-1], ln_a[::-1], initial=0)[::-1]


def report_inspirals(default: Path, count: int, seed: int) -> None:
    """Compare the time below a period, in the rows of POSYDON's own step, with `peters`."""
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
        ends = np.array([orbit["separation"], binary.separation])
        separations, left = peters(masses, ends, eccentricity)
        periods = period_from_separation(masses.sum(), separations)
        for at in np.linspace(1, np.flatnonzero(left > 1)[-1], 5).astype(int):
            found = series.time_spent(f"orbital_period < {periods[at]}")["duration"].item()
            errors.append(abs(found / left[at] - 1))
    print(f"{count} inspirals, to their last year: the worst time is off by {max(errors):.4%}")


def report_jobs(default: Path, binaries: int, seed: int) -> None:
    """Time the `JOBS`, and look for a binary that differs from its stock twin."""
    # No timed job is to pay for imports, compiling or fitting.
    run_stock_job(job_ini(default, "default", 2, seed), Path("first"))
    paths = {}
    for job in JOBS:
        ini = job_ini(default, job, binaries, seed)
        seconds, paths[job] = cpu_seconds(partial(run_stock_job, ini, Path(job)))
        print(f"Job {job}: {seconds:.1f} CPU s, {paths[job].stat().st_size / 1e6:.1f} MB")
    (stock, _), (ours, history) = fates(paths["stock"]), fates(paths["posydon_end"])
    changed = differing(stock, ours).difference(stopped_in_grid(history))
    print(f"Binaries that differ from stock with end_state = 'posydon': {list(changed)}")


def report_rows(default: Path, binaries: int, seed: int) -> None:
    """Run a default job, and the same with dense rows."""
    path = run_stock_job(job_ini(default, "default", binaries, seed), Path("default"))
    report_gaps(path)
    report_stages(path, pd.concat(dense_years(job_ini(default, "dense", binaries, seed))))


def main() -> None:
    parts = {
        "rows": (report_rows, 500),
        "jobs": (report_jobs, 150),
        "inspirals": (report_inspirals, 50),
    }
    parser = argument_parser(__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--binaries", type=int)
    parser.add_argument("--seed", type=int, default=2027)
    args = parser.parse_args()
    default, (report, usual) = use_standin(args.data.absolute()), parts[args.part]
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    with empty_folder():
        report(default, 10 if args.quick else args.binaries or usual, args.seed)


if __name__ == "__main__":
    main()
