"""The binaries that users ask about, as arguments or in a table."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.physics.constants import period_from_separation
from posydon_tracks.common.text_tables import read_text_table

if TYPE_CHECKING:
    import pandas as pd

_TYPED = 1e-3  # How far a sum may be off when it is shown with four digits.

_SUMMARY_LABEL = r"(?i)(grand |sub-?)?(totals?|sum|mean|average|median)( ?[:(].*)?"
_ARGUMENTS = ("m1", "m2", "period")
_COLUMN_NAMES = {
    "m1": ("m1", "m_1", "mass_1", "primary_mass", "s1_mass", "s1_mass_i"),
    "m2": ("m2", "m_2", "mass_2", "secondary_mass", "s2_mass", "s2_mass_i"),
    "period": ("period", "orbital_period", "p", "porb", "p_orb", "orbital_period_i"),
    "separation": (
        "separation",
        "orbital_separation",
        "a",
        "semi_major_axis",
        "semi-major_axis",
        "separation_i",
    ),
    "eccentricity": ("eccentricity", "ecc", "e", "eccentricity_i"),
}


def as_initial_values(m1: ArrayLike, m2: ArrayLike, period: ArrayLike) -> np.ndarray:
    """Return (M1, M2, P) of n binaries as (n, 3), from scalars or one-dimensional arrays."""
    arrays = []
    for name, given in zip(_ARGUMENTS, (m1, m2, period), strict=True):
        if hasattr(given, "unit"):
            raise InputError(f"Give {name} as plain numbers in Msun or days, without a unit.")
        try:
            is_masked = isinstance(given, np.ma.MaskedArray)
            array = np.asarray(given, dtype=float)
            arrays.append(np.where(np.ma.getmask(given), np.nan, array) if is_masked else array)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must hold numbers: {error}") from error
    lengths = {len(array) for array in arrays if array.ndim}
    if len(lengths) > 1 or any(array.ndim > 1 for array in arrays):
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise InputError(f"m1, m2 and period must be scalars or arrays of one length: {shapes}.")
    initial = np.empty((max(lengths, default=1), 3))
    initial[:, 0], initial[:, 1], initial[:, 2] = arrays
    valid = (initial > 0) & (initial < np.inf)
    if not valid.all():
        binary, axis = np.argwhere(~valid)[0]
        raise InputError(
            f"{_ARGUMENTS[axis]} must be positive and finite, but is {initial[binary, axis]} "
            f"for binary {binary}."
        )
    return initial


def read_binaries(path: PathLike) -> np.ndarray:
    """Return (M1, M2, P), shape (n, 3), from a text table with a header line.

    The columns have any of the names that POSYDON's ``sample_from_file`` accepts, or those of
    the initial values in ``oneline``. Empty rows and comments are skipped; a separation in Rsun
    may stand for the period.
    """
    table = read_text_table(path, "binary")
    header = table.iloc[0].str.casefold()
    found = {}
    for quantity, names in _COLUMN_NAMES.items():
        matches = header[header.isin(names)]
        if len(matches) > 1:
            raise InputError(f"{path} has several columns for {quantity}: {', '.join(matches)}.")
        if len(matches):
            found[quantity] = matches.index[0]
    orbit = "separation" if "separation" in found and "period" not in found else "period"
    for quantity in ("m1", "m2", orbit):
        if quantity not in found:
            names_allowed = ", ".join(_COLUMN_NAMES[quantity])
            raise InputError(
                f"{path} has no column for {quantity} (one of {names_allowed}). "
                f"Its first line that is not a comment holds: {', '.join(table.iloc[0])[:200]}. "
                "A header has to come first, and without a # before it."
            )
    if len(table) == 1:
        raise InputError(f"{path} has a header and no binaries.")

    _require_no_summary(table, path)
    wanted = [name for name in ("m1", "m2", orbit, "eccentricity") if name in found]
    initial = np.column_stack([_numbers(table[found[name]], name, path) for name in wanted])[:, :3]
    if len(initial) > 2 and np.allclose(initial[-1], initial[:-1].sum(axis=0), rtol=_TYPED, atol=0):
        raise InputError(
            f"The last row of {path} is the sum of the others. Remove it, or move it up if it is "
            "a binary."
        )
    if orbit == "separation":
        initial[:, 2] = period_from_separation(initial[:, 0] + initial[:, 1], initial[:, 2])
    return initial


def _require_no_summary(table: "pd.DataFrame", path: PathLike) -> None:
    """Refuse a row that a spreadsheet labels as a total, a mean or the like."""
    for _, column in table.iloc[1:].items():
        is_summary = column.str.fullmatch(_SUMMARY_LABEL).to_numpy()
        if is_summary.any():
            raise InputError(
                f"In {path}, row {is_summary.argmax()} (counting from 0) is labelled "
                f"{column[is_summary].iloc[0]!r:.40}, so it is no binary. Remove or rename it."
            )


def _numbers(column: "pd.Series", quantity: str, path: PathLike) -> np.ndarray:
    """Return the numbers below a column's header."""
    import pandas as pd

    cells = column.iloc[1:]
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float)
    if quantity == "eccentricity":
        valid, rule = numbers == 0, "0, since the grids hold circular orbits"
    else:
        valid, rule = (numbers > 0) & (numbers < np.inf), "a positive number with a decimal point"
    if not valid.all():
        binary = int(np.argmin(valid))
        raise InputError(
            f"In {path}, {column.iloc[0]} of binary {binary} (counting from 0) is "
            f"{cells.iloc[binary]!r}. It must be {rule}."
        )
    return cells.to_numpy().astype(float)  # exact, which to_numeric is not
