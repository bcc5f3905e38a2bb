"""What the driver and the targets cost by themselves: time, memory, resume and the final file."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.cheap_run import BallSimulator, cheap_ini
from benchmarks.common import argument_parser, cpu_seconds
from benchmarks.driver import FILE, clocks, empty_folder
from posydon_sampling.draws.record import Draws
from posydon_sampling.driver.run import run_studies
from posydon_sampling.driver.simulator import Outcomes
from posydon_sampling.targets import Targets
from posydon_sampling.targets.kinds import KINDS
from posydon_sampling.targets.names import SIMULATED_COLUMNS

ROOT = Path(__file__).resolve().parents[1]
# Peak memory is read in a process of its own, from a child that does nothing else.
MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
)


def cheap_run(n: int) -> tuple[float, float]:
    """Return the CPU seconds and the peak megabytes of one command in the current folder."""
    command = [sys.executable, "-m", "benchmarks.cheap_run", str(n), "--wide"]
    start = clocks()
    done = subprocess.run(
        ["env", f"PYTHONPATH={ROOT}", sys.executable, "-c", MEASURE, *command],
        check=True,
        capture_output=True,
    )
    return (clocks() - start)[0], float(done.stdout)


def time_driver(sizes: list[int]) -> None:
    print("  binaries   run (s)  peak (MB)   resume and write (s)")
    for n in sizes:
        with empty_folder():
            cpu, peak = cheap_run(n)
            Path(FILE).unlink()
            print(f"{n:10,}{cpu:10.1f}{peak:11.0f}{cheap_run(n)[0]:16.1f}", flush=True)


class SleepingSimulator(BallSimulator):
    """Takes 20 ms a binary on average, and no processor, so that workers can outnumber cores."""

    def simulate(self, draws: Draws) -> Outcomes:
        time.sleep(-0.02 * np.log(draws.points[:, 0] * 1000 % 1).sum())
        return super().simulate(draws)


def time_scheduling(per_worker: int) -> None:
    for workers in (1, 2, 16):
        with empty_folder():
            start = clocks()
            run_studies(cheap_ini(per_worker * workers), SleepingSimulator, workers)
            wall = (clocks() - start)[1]
        print(f"{workers:2} workers, {per_worker:,} binaries each: {wall:.1f} s", flush=True)


def xrb_rows(n_binaries: int, n_rows: int) -> dict[str, np.ndarray]:
    """Return histories of which every row is an X-ray binary, the most work for a target."""
    size = n_binaries * n_rows
    numbers = np.random.default_rng(0).uniform(1, 20, size)
    texts = {
        "state": "detached",
        "event": None,
        "S1_state": "BH",
        "S2_state": "H-rich_Core_H_burning",
    }
    return {
        **dict.fromkeys(SIMULATED_COLUMNS, numbers),
        **{name: np.full(size, text, dtype=object) for name, text in texts.items()},
        "time": np.tile(np.arange(n_rows) * 1e6, n_binaries),
    }


def is_wide(rows: dict[str, np.ndarray]) -> np.ndarray:
    return rows["orbital_period"] > 10


def time_targets(n: int) -> None:
    specifications = {kind: kind for kind in KINDS} | {
        "limits": {"limits": ["chirp_mass > 10", "1 < orbital_period < 2", "delay_time < 1e9"]},
        "observed": {"kind": "XRB", "observed": {"CO_mass": (9, 1), "orbital_period": (5, 0.1)}},
        "function": {"function": is_wide},
    }
    print(f"target     one binary of 300 rows (us)   each of {n:,} binaries of 10 rows (us)")
    one, many, binary = xrb_rows(1, 300), xrb_rows(n, 10), np.repeat(np.arange(n), 10)
    for label, specification in specifications.items():
        targets = Targets(specification)  # type: ignore[arg-type]
        start = time.process_time()
        for _ in range(200):
            targets.judge(one)
        single = (time.process_time() - start) / 200
        batch = cpu_seconds(lambda targets=targets: targets.judge_many(many, binary, n))[0] / n
        print(f"{label:10}{1e6 * single:15.0f}{1e6 * batch:35.1f}", flush=True)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=["targets", "driver", "scheduling"])
    args = parser.parse_args()
    if args.only in (None, "targets"):
        time_targets(100 if args.quick else 100_000)
    if args.only in (None, "driver"):
        time_driver([500] if args.quick else [100_000, 1_000_000])
    if args.only in (None, "scheduling"):
        time_scheduling(10 if args.quick else 1000)


if __name__ == "__main__":
    main()
