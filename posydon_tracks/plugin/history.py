"""Translate between a track's rows and a `BinaryStar`'s attributes and history lists."""

from functools import lru_cache
from typing import Any

import numpy as np
from posydon.binary_evol.binarystar import BINARYPROPERTIES
from posydon.binary_evol.singlestar import STARPROPERTIES
from posydon.utils.common_functions import CO_radius, spin_stable_mass_transfer

from posydon_tracks.common.arrays import Columns
from posydon_tracks.common.physics.accretion import eddington_rate, wind_capture_rate
from posydon_tracks.common.physics.columns import OFF, ON_ABOVE, other_star
from posydon_tracks.common.physics.states import COMPACT
from posydon_tracks.plugin.states import binary_states, star_states

Row = dict[str, Any]

_STATE_COLUMNS = ("state", "S1_state", "S2_state")
_CARRIED = ("eccentricity", "V_sys", "metallicity")
_PLACEHOLDERS = {"event": None, "profile": None, "nearest_neighbour_distance": [np.nan] * 3}
_HIGHEST_SPIN = np.nextafter(1, 0)
_DONOR_COLUMNS = ("log_R", "log_L", "lg_wind_mdot", "surface_h1")


# The owner (0 for the binary, or a star), attribute, list and column of all that has a history.
_PROPERTIES = [
    (owner, name, f"{name}_history", f"S{owner}_{name}" if owner else name)
    for owner, names in enumerate((BINARYPROPERTIES, STARPROPERTIES, STARPROPERTIES))
    for name in names
]


def _owners(binary: Any) -> tuple[Any, Any, Any]:
    return binary, binary.star_1, binary.star_2


def current_row(binary: Any) -> Row:
    """Return a binary's present values by column name."""
    owners = _owners(binary)
    return {column: getattr(owners[owner], name) for owner, name, _, column in _PROPERTIES}


def truncate_histories(binary: Any, length: int) -> None:
    """Drop all history rows past the first `length`."""
    owners = _owners(binary)
    for owner, _, history, _ in _PROPERTIES:
        del getattr(owners[owner], history)[length:]


@lru_cache
def _in_own_order(columns: tuple[str, ...], flipped: bool) -> tuple[str, ...]:
    return tuple(map(other_star, columns)) if flipped else columns


def history_rows(track: np.ndarray, columns: tuple[str, ...], entry: Row, flipped: bool) -> Columns:
    """Return a track as history columns, with states and the compact object's quantities.

    `entry` is the binary where the track begins, with the stars in its own order. `track` has
    them in the grid's order, which is the opposite if `flipped`.
    """
    rows = dict(zip(_in_own_order(columns, flipped), np.ascontiguousarray(track.T), strict=True))
    rows["time"] = rows["time"] + entry["time"]
    rows["eccentricity"] = np.full(len(track), entry["eccentricity"], dtype=float)
    for star in (1, 2):
        rows[f"S{star}_state"] = star_states(rows, star, entry[f"S{star}_state"])
        if entry[f"S{star}_state"] in COMPACT:
            rows |= _compact_object_columns(rows, star, entry[f"S{star}_spin"])
    rows["state"], rows["mass_transfer_case"] = binary_states(rows)
    return rows


def changes_of_state(rows: Columns) -> np.ndarray:
    """Return booleans for the rows on either side of each change of state."""
    states, marked = (
        np.array([rows[name] for name in _STATE_COLUMNS]),
        np.zeros(len(rows["time"]), bool),
    )
    marked[1:] = (states[:, 1:] != states[:, :-1]).any(axis=0)
    marked[:-1] |= marked[1:]
    return marked


def _compact_object_columns(rows: Columns, star: int, first_spin: float | None) -> Columns:
    states, masses = rows[f"S{star}_state"], rows[f"S{star}_mass"]
    unknown = np.full(len(masses), np.nan)
    donor = [rows.get(f"S{3 - star}_{name}", unknown) for name in _DONOR_COLUMNS]
    orbit = masses, rows[f"S{3 - star}_mass"], rows["separation"], rows["eccentricity"]
    lg_transfer = rows["lg_mtransfer_rate"]
    supply = np.where(lg_transfer > ON_ABOVE, 10**lg_transfer, 0.0)
    supply += wind_capture_rate(*orbit, *donor)
    accreted = np.minimum(supply, eddington_rate(states.astype("U2"), masses, donor[-1]))
    # POSYDON's formulae take one mass at a time, and it seldom changes.
    gained, firsts, of_row = np.unique(np.maximum.accumulate(masses), True, True)
    gained = gained.tolist()
    spins = [spin_stable_mass_transfer(first_spin, gained[0], mass) for mass in gained]
    return {
        f"S{star}_lg_mdot": np.log10(np.maximum(accreted, 10**OFF)),
        f"S{star}_spin": np.minimum(np.array(spins, dtype=float), _HIGHEST_SPIN)[of_row],
        f"S{star}_log_R": np.log10(list(map(CO_radius, gained, states[firsts])))[of_row],
    }


def _filler(entry: Row, owner: int, name: str, column: str) -> Any:
    """Return the value of a quantity that the track lacks."""
    if name in _PLACEHOLDERS:
        return _PLACEHOLDERS[name]
    is_compact = owner and entry[_STATE_COLUMNS[owner]] in COMPACT
    return entry[column] if is_compact or name in _CARRIED else np.nan


def append_rows(
    binary: Any, rows: Columns, chosen: np.ndarray, entry: Row, step: str | None, move: bool
) -> None:
    """Append the `chosen` rows to every history list, and to those of POSYDON's two hooks.

    With `move`, the last of them becomes the binary's present values, which POSYDON appends.
    """
    owners, n_appended = _owners(binary), len(chosen) - move
    for owner, name, history, column in _PROPERTIES:
        if column in rows:
            values = rows[column][chosen].tolist()
        else:
            values = [_filler(entry, owner, name, column)] * len(chosen)
        if move:
            setattr(owners[owner], name, values.pop())
        getattr(owners[owner], history).extend(values)
    for hook_column, value in (("step_names", step), ("step_times", 0.0)):
        if hasattr(binary, hook_column):
            getattr(binary, hook_column).extend([value] * n_appended)
