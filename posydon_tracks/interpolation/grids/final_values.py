"""What a grid knows of the end of each run besides its last row: envelopes and remnants."""

from typing import NamedTuple

import h5py
import numpy as np

from posydon_tracks.common.errors import InputError

_CORES = ("1cent", "10cent", "30cent", "pure_He_star_10cent")
ENVELOPE_VALUES = tuple(f"{x}_CE_{core}" for x in ("lambda", "m_core", "r_core") for core in _CORES)
STAR_VALUES = (*ENVELOPE_VALUES, "co_core_mass_at_He_depletion", "avg_c_in_c_core_at_He_depletion")
"""What POSYDON's post-processing adds for each star."""
REMNANT_VALUES = (
    "mass", "spin", "f_fb", "m_disk_accreted", "m_disk_radiated", "h1_mass_ej", "he4_mass_ej",
    "M4", "mu4",
)  # fmt: skip
"""The numbers that each supernova model gives for each star."""
REMNANT_TYPES = ("CO_type", "SN_type")
NO_REMNANT = 0

_ABSENT = (b"", b"None", b"nan")


class FinalValues(NamedTuple):
    """Per run, except the last two. Absent numbers are NaN, and the texts are bytes."""

    is_finished: np.ndarray  # (n,): it has final masses and period, so it counts for the bounds
    mt_history: np.ndarray  # (n,)
    stars: np.ndarray  # (n, 2, len(STAR_VALUES))
    remnants: np.ndarray  # (n, 2, n_models, len(REMNANT_VALUES))
    remnant_types: np.ndarray  # (n, 2, n_models): rows of `type_names`
    type_names: np.ndarray  # (n_types, 2): CO_type and SN_type; the first is `NO_REMNANT`
    models: np.ndarray  # (n_models,): the names of the supernova models

    @classmethod
    def none(cls, n: int, n_models: int = 0, precision: type = np.float32) -> "FinalValues":
        """Return the values of n runs of which nothing is known."""
        return cls(
            np.ones(n, dtype=bool),
            np.full(n, b"None"),
            np.full((n, 2, len(STAR_VALUES)), np.nan, dtype=precision),
            np.full((n, 2, n_models, len(REMNANT_VALUES)), np.nan, dtype=precision),
            np.full((n, 2, n_models), NO_REMNANT, dtype=np.uint8),
            np.full((1, 2), b"None"),
            np.empty(n_models, dtype="S1"),
        )

    def subset(self, runs: np.ndarray) -> "FinalValues":
        """Return the values of these runs."""
        return FinalValues._make([*(table[runs] for table in self[:-2]), *self[-2:]])

    def columns(self) -> dict[str, np.ndarray]:
        """Return the values by their names in POSYDON's initial-final interpolator."""
        columns = {"mt_history": self.mt_history.astype(str)}
        types = self.type_names.astype(str)[self.remnant_types]
        for star, prefix in enumerate(("S1_", "S2_")):
            named = dict(zip(STAR_VALUES, self.stars[:, star].T, strict=True))
            for k, model in enumerate(self.models.astype(str)):
                values = *types[:, star, k].T, *self.remnants[:, star, k].T
                names = (f"{model}_{name}" for name in (*REMNANT_TYPES, *REMNANT_VALUES))
                named.update(zip(names, values, strict=True))
            columns |= {prefix + name: values for name, values in named.items()}
        return columns


def read_final_values(grid: h5py.Group) -> FinalValues:
    """Read the final values of all runs in the ``grid`` group of a grid file."""
    table, models = grid["final_values"], grid.get("SN_MODELS", {})
    found = FinalValues.none(len(table), len(models))
    orbit = ["star_1_mass", "star_2_mass", "period_days"]
    of_stars = [f"S{star}_{name}" for star in (1, 2) for name in STAR_VALUES]
    rows = _fields(table, ["mt_history", *orbit, *of_stars])
    found.stars[:] = _numbers(rows, of_stars, len(table)).reshape(found.stars.shape)
    if set(orbit) <= set(rows):
        found.is_finished[:] = np.isfinite(_numbers(rows, orbit, len(table))).all(axis=1)
    history = np.array(np.char.strip(rows.get("mt_history", found.mt_history)).tolist())

    codes = {(b"None", b"None"): NO_REMNANT}
    for model, remnants in enumerate(models.values()):
        if len(remnants) != len(table):
            raise InputError(f"{remnants.name} of {grid.file.filename} lacks a row for each run.")
        rows = _fields(remnants, remnants.dtype.names)
        for star in (0, 1):
            names = [f"S{star + 1}_{name}" for name in (*REMNANT_TYPES, *REMNANT_VALUES)]
            found.remnants[:, star, model] = _numbers(rows, names[2:], len(table))
            if set(names[:2]) <= set(rows):
                found.remnant_types[:, star, model] = [
                    NO_REMNANT if pair[0] in _ABSENT else codes.setdefault(pair, len(codes))
                    for pair in zip(*(rows[name].tolist() for name in names[:2]), strict=True)
                ]
    model_names = np.array(list(models), dtype=bytes)
    return found._replace(mt_history=history, type_names=np.array(list(codes)), models=model_names)


def _fields(table: h5py.Dataset, names: list[str]) -> dict[str, np.ndarray]:
    present = [name for name in names if name in table.dtype.names]
    rows = table.fields(present)[()] if present else {}
    return {name: rows[name] for name in present}


def _numbers(rows: dict[str, np.ndarray], names: list[str], n: int) -> np.ndarray:
    numbers = np.column_stack([rows.get(name, np.full(n, np.nan)) for name in names]).astype(float)
    return np.where(np.abs(numbers) < np.finfo(np.float32).max, numbers, np.nan)
