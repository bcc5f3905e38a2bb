"""What the benchmarks share: their arguments, the data folder, a job and a CPU clock."""

import argparse
import contextlib
import importlib.util
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from posydon_tracks.ini import IniFile

Value = TypeVar("Value")
ROOT = Path(__file__).resolve().parents[1]
DEFAULT_DATA = ROOT.parent / "shared" / "data"


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the ``--data`` and ``--quick`` options that every benchmark takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=Path, default=DEFAULT_DATA, help="folder holding standin/ and bpass/"
    )
    parser.add_argument("--quick", action="store_true", help="small sizes, as a smoke test")
    return parser


def use_standin(data: Path) -> Path:
    """Point POSYDON, before its import, at the stand-in grids; return its default ini."""
    spec = importlib.util.find_spec("posydon")
    if spec is None or spec.origin is None:
        raise SystemExit("This benchmark needs POSYDON.")
    if not (data / "standin" / "POSYDON_data").is_dir():
        raise SystemExit(f"There is no standin/POSYDON_data in {data}.")
    package = Path(spec.origin).parent
    os.environ["PATH_TO_POSYDON"] = str(package.parent)
    os.environ["PATH_TO_POSYDON_DATA"] = str(data / "standin")
    return package / "popsyn" / "population_params_default.ini"


def run_stock_job(ini: IniFile, folder: Path) -> Path:
    """Run `ini` with POSYDON's ``PopulationRunner`` in `folder`; return its solar population."""
    from posydon.popsyn.synthetic_population import PopulationRunner

    folder.mkdir(parents=True, exist_ok=True)
    ini.write(folder / "params.ini")
    with contextlib.chdir(folder):
        PopulationRunner("params.ini").evolve(overwrite=True)
    return folder / "1e+00_Zsun_population.h5"


def cpu_seconds(call: Callable[[], Value]) -> tuple[float, Value]:
    """Return the CPU time of `call` in this process, and its result."""
    start = time.process_time()
    value = call()
    return time.process_time() - start, value


@contextlib.contextmanager
def empty_folder() -> Iterator[None]:
    """Work in a temporary folder."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield
