"""The rows that `add` gives a stock population, beside those of the same job with tracks."""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import argument_parser, cpu_seconds, empty_folder, run_stock_job, use_standin
from benchmarks.speed.add import repeated, time_and_memory
from benchmarks.speed.clock import in_new_process
from posydon_tracks import add_tracks
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import GRID_SECTIONS, enable_tracks
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION
from posydon_tracks.interpolation.tracks import DEFAULT_TOLERANCE
from posydon_tracks.interpolation.tracks.between_rows import rows_at

CASES = {
    "burst": {},
    "stopped": {"star_formation": "constant", "max_simulation_time": 3e7},
}
# The multiple of the tolerance that thinning allows each; for masses and period, in dex too.
ALLOWED = {
    **{"S1_mass": 0.2, "S2_mass": 0.2, "orbital_period": 0.4, "lg_mtransfer_rate": 1.0},
    **{f"S{star}_log_{name}": 0.4 for star in (1, 2) for name in "LR"},
}
STATES = ["state", "S1_state", "S2_state"]
LG_NEGLIGIBLE = -12.0
REPEATS = (10, 100, 300)


def grid_phases(history: pd.DataFrame) -> Iterator[tuple[tuple, pd.DataFrame]]:
    """Yield the rows of each track, under its binary, step and start."""
    steps = history["step_names"].ffill()
    stay = (steps != steps.shift()).cumsum().to_numpy()
    chosen = steps.isin(GRID_SECTIONS).to_numpy()
    for _, rows in history[chosen].groupby(stay[chosen]):
        if len(rows) > 2:
            start = rows.iloc[(rows["time"] > rows["time"].iloc[0]).argmax() - 1]
            yield (rows.index[0], start["step_names"], round(start["time"])), rows


def track_of(rows: pd.DataFrame) -> pd.DataFrame:
    """Drop the start of the nearest run, which a stock step writes at the time limit."""
    return rows[1:] if pd.isna(rows["step_names"].iloc[-1]) else rows


def compare(added: pd.DataFrame, job: pd.DataFrame) -> dict[str, float]:
    """Return one phase's largest miss in tolerances, and its share of time in other states."""
    times = np.union1d(added["time"], job["time"])
    times = times[(times >= job["time"].iloc[0]) & (times <= added["time"].iloc[-2])]
    middles, columns = (times[1:] + times[:-1]) / 2, ["time", *ALLOWED]
    values, states = [], []
    for rows in (added, job):
        found = rows_at(np.ascontiguousarray(rows[columns]), columns, middles)[:, 1:]
        found[:, :3], found[:, 3] = np.log10(found[:, :3]), np.fmax(found[:, 3], LG_NEGLIGIBLE)
        values.append(found)
        states.append(rows[STATES].to_numpy()[rows["time"].searchsorted(middles, "right") - 1])
    misses = np.fmax.reduce(np.abs(values[0] - values[1]) / list(ALLOWED.values()), axis=1)
    shares = np.diff(times) / np.ptp(times)
    return {
        "miss": misses.max() / DEFAULT_TOLERANCE,
        "beyond": shares[misses > DEFAULT_TOLERANCE].sum(),
        "other_state": shares[(states[0] != states[1]).any(axis=1)].sum(),
        "stopped": added["event"].iloc[-1] == "maxtime",
    }


def report(added: Path, job: Path) -> None:
    ours, theirs = (dict(grid_phases(pd.read_hdf(path, "history"))) for path in (added, job))
    shared = [key for key in theirs if key in ours]
    print(f"  The job has {len(theirs)} tracks, add {len(ours)}, and {len(shared)} start alike.")
    table = pd.DataFrame([compare(track_of(ours[key]), theirs[key]) for key in shared])
    for stopped, rows in table.groupby("stopped"):
        print(
            f"  {len(rows)} {'stopped at the time limit' if stopped else 'finished'}: "
            f"{(rows['miss'] <= 1).sum()} within the tolerance throughout (largest miss "
            f"{rows['miss'].max():.2g} of it); mean share of time beyond it "
            f"{rows['beyond'].mean():.2g}, in another state {rows['other_state'].mean():.2g}"
        )


def report_cost(stock: Path, n: int, repeats: Sequence[int]) -> None:
    """Time `add` on files that repeat the `n` binaries of `stock`."""
    with empty_folder():
        for copies in repeats:
            path = repeated(stock, Path("many.h5"), copies)
            seconds, memory = in_new_process(time_and_memory, stock, path)
            size = copies * n
            print(f"  add, {size:,} binaries: {1e3 * seconds / size:.2f} ms each, {memory:.0f} MB")


def run_case(default: Path, folder: Path, options: dict) -> Path:
    files = {}
    for name in ("stock", "job"):
        ini, files[name] = IniFile.read(default), folder / name / "1e+00_Zsun_population.h5"
        for key, value in options.items():
            ini.set(OPTIONS_SECTION, key, value)
        if name == "job":
            enable_tracks(ini, end_state="posydon")
        if not files[name].exists():
            seconds, _ = cpu_seconds(lambda i=ini, n=name: run_stock_job(i, folder / n))
            print(f"  {name}: {1e3 * seconds / options['number_of_binaries']:.0f} ms a binary")
    add_tracks(files["stock"], folder / "added.h5", overwrite=True, progress=False)
    report(folder / "added.h5", files["job"])
    return files["stock"]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; all by default")
    parser.add_argument("--binaries", type=int, default=150)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--keep", type=Path, help="keep the jobs here, and reuse them")
    args = parser.parse_args()
    default = use_standin(args.data)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    options = {"entropy": args.seed, "number_of_binaries": 10 if args.quick else args.binaries}
    with tempfile.TemporaryDirectory() as folder:
        for case in args.cases or CASES:
            print(case)
            place = (args.keep or Path(folder)).resolve() / case
            stock = run_case(default, place, options | CASES[case])
            report_cost(stock, options["number_of_binaries"], (2,) if args.quick else REPEATS)


if __name__ == "__main__":
    main()
