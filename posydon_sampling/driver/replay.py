"""What a replay reads from a population file, and how it knows that it repeated a binary."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from posydon_sampling.driver.foreign_code import loads_only_own_code
from posydon_sampling.driver.population_file import read_description
from posydon_sampling.studies.settings import SECTION
from posydon_tracks.base.errors import InputError
from posydon_tracks.base.files import PathLike
from posydon_tracks.ini import IniFile
from posydon_tracks.populations.weights import read_oneline

FATE_NUMBERS = ("time", "S1_mass", "S2_mass", "orbital_period", "eccentricity")
FATE_STATES = ("S1_state", "S2_state")
KICKS = ("S1_natal_kick_velocity", "S2_natal_kick_velocity")
_TOLERANCE = 1e-4  # Another kind of processor rounds differently.


def read_rows(path: PathLike, indices: Sequence[int] | None) -> pd.DataFrame:
    """Return what a replay needs of the chosen binaries' oneline rows, or of the hits'."""
    oneline = read_oneline(path, _is_needed)
    if "sampling_seed" not in oneline:
        raise InputError(f"{path} is not importance-sampled, so its random numbers are not known.")
    wanted = np.unique(oneline.index[oneline["sampling_hit"]] if indices is None else indices)
    if not len(wanted):
        raise InputError(f"{path} has no hits." if indices is None else "Give a binary's index.")
    if wanted.dtype.kind not in "iu":
        raise InputError("The index of a binary is a whole number.")
    if len(absent := np.setdiff1d(wanted, oneline.index)):
        raise InputError(f"{path} has no binary with index {absent[0]}.")
    return oneline.loc[wanted]


def _is_needed(column: str) -> bool:
    is_fate = column.removesuffix("_f") in (*FATE_NUMBERS, *FATE_STATES, *KICKS, "event", "FAILED")
    return is_fate or column.startswith("sampling_") or column == "metallicity"


def find_ini(path: Path) -> IniFile:
    """Return the ini saved in a population file, or else the one that lies beside it."""
    description = read_description(path)
    if description is not None:
        ini = IniFile(description["ini"], f"the ini saved in {path}")
        if not loads_only_own_code(ini):
            raise InputError(
                f"The run of {path} used steps, hooks or grids of its own. Since those are code, "
                "name its ini file with --ini."
            )
        return ini
    beside = [
        candidate
        for candidate in sorted(path.parent.glob("*.ini"))
        if f"[{SECTION}]".encode() in candidate.read_bytes()
    ]
    if len(beside) != 1:
        raise InputError(f"{path} does not hold its ini file. Name it with --ini.")
    return IniFile.read(beside[0])


def has_row(history: Mapping[str, np.ndarray], row: Mapping[str, Any], at_end: bool) -> bool:
    """Say whether a history has a row, or ends on one, with the fate that `row` holds."""
    same = np.ones(len(history["time"]), dtype=bool)
    for name in row.keys() & FATE_NUMBERS:
        same &= is_close(history[name], row[name])
    for name in row.keys() & FATE_STATES:
        same &= history[name] == row[name]
    return bool(same[-1] if at_end else same.any())


def is_close(values: Any, others: Any) -> np.ndarray:
    """Compare numbers, of which None and NaN are alike."""
    pair = np.asarray(values, dtype=float), np.asarray(others, dtype=float)
    return np.isclose(*pair, rtol=_TOLERANCE, atol=1e-8, equal_nan=True)
