"""Timing calls and commands, and printing each beside its peer as a row of a table."""

import multiprocessing
import os
import resource
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.common import Value, cpu_seconds

HEADER = "| Case | Ours | Peer | Peer's time | Peer over ours |\n|---|---|---|---|---|"
_REPEAT_FOR = 0.5  # seconds


def report(case: str, ours: float, peer: str, theirs: float) -> None:
    """Print one row; both times are in seconds."""
    ratio = float(f"{theirs / ours:.2g}")
    print(f"| {case} | {_text(ours)} | {peer} | {_text(theirs)} | {ratio:,g} |", flush=True)


def note(case: str, figure: str) -> None:
    """Print a row for a figure that is no time."""
    print(f"| {case} | {figure} | | | |", flush=True)


def seconds(call: Callable[[], Any]) -> float:
    """Return the CPU time of `call`; for a quick one, the least of several."""
    times = [cpu_seconds(call)[0]]
    while sum(times) < _REPEAT_FOR and len(times) < 50:
        times.append(cpu_seconds(call)[0])
    return min(times)


def python_seconds(*arguments: object, **environment: str) -> float:
    """Return the CPU time of a fresh interpreter; for a quick one, the least of three."""
    command, times = [sys.executable, *map(str, arguments)], []
    while not times or (times[0] < 3 and len(times) < 3):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
        if done.returncode:
            raise RuntimeError(done.stderr)
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2]))
    return min(times)


def in_new_process(function: Callable[..., Value], *arguments: Any) -> Value:
    """Return the result of a call that starts from a fresh interpreter."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def megabytes(field: str = "VmHWM") -> float:
    """Return this process's peak memory, or another field of its status on Linux."""
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def _text(time: float) -> str:
    scale, unit = (1, "s") if time >= 0.1 else (1e3, "ms") if time >= 1e-4 else (1e6, "µs")
    digits = 3 if scale * time >= 10 else 2
    return f"{float(f'{scale * time:.{digits}g}'):g} {unit}"
