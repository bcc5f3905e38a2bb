"""Translate between a track's rows and a `BinaryStar`'s attributes and history lists."""

from functools import lru_cache
from typing import Any

import numpy as np
from posydon.binary_evol.binarystar import BINARYPROPERTIES
from posydon.binary_evol.singlestar import STARPROPERTIES

from posydon_tracks.common.arrays import Columns
from posydon_tracks.common.physics import accretion
from posydon_tracks.common.physics.columns import COLUMNS, OFF, ON_ABOVE, other_star, swap_stars
from posydon_tracks.common.physics.states import COMPACT
from posydon_tracks.interpolation.tracks.thinning import rows_to_keep
from posydon_tracks.plugin.states import binary_states, star_states

Row = dict[str, Any]

_STATE_COLUMNS = ("state", "S1_state", "S2_state")
_CARRIED = ("eccentricity", "V_sys", "S1_metallicity", "S2_metallicity")
_PLACEHOLDERS = {"event": None, "profile": None, "nearest_neighbour_distance": [np.nan] * 3}
_HIGHEST_SPIN = np.nextafter(1, 0)
_DONOR_COLUMNS = ("log_R", "log_L", "lg_wind_mdot", "surface_h1")
_NAMING_A_STAR, _MIRROR = ("state", "mass_transfer_case"), str.maketrans("12", "21")
_OF_STAR_1 = [name for name in BINARYPROPERTIES if name.endswith("_1")]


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


def history_rows(
    track: np.ndarray,
    columns: tuple[str, ...],
    entry: Row,
    flipped: bool,
    offsets: np.ndarray | None = None,
) -> Columns:
    """Return a track as history columns, with states and the compact object's quantities.

    `entry` is the binary where the track begins, with the stars in its own order. `track` has
    them in the grid's order, which is the opposite if `flipped`. With `offsets` there are several
    tracks from one grid, end to end, and `entry` holds arrays.
    """
    offsets = np.array([0, len(track)]) if offsets is None else offsets
    lengths = offsets[1:] - offsets[:-1]

    def on_each_row(value: Any) -> np.ndarray:
        return np.asarray(value, dtype=float).repeat(lengths)

    rows = dict(zip(_in_own_order(columns, flipped), np.ascontiguousarray(track.T), strict=True))
    rows["time"] = rows["time"] + on_each_row(entry["time"])
    rows["eccentricity"] = on_each_row(entry["eccentricity"])
    for star in (1, 2):
        rows[f"S{star}_state"] = star_states(rows, star, entry[f"S{star}_state"], offsets)
        if rows[f"S{star}_state"][0] in COMPACT:
            first = entry[f"S{star}_spin"], rows[f"S{star}_mass"][offsets[:-1]]
            rows |= _compact_object_columns(rows, star, *map(on_each_row, first))
    rows["state"], rows["mass_transfer_case"] = binary_states(rows)
    return rows


def thinned_rows(
    track: np.ndarray,
    columns: tuple[str, ...],
    rows: Columns,
    tolerance: float,
    offsets: np.ndarray | None = None,
) -> np.ndarray:
    """Return which of a track's `history_rows` are saved, as row numbers."""
    return rows_to_keep(track, columns, tolerance, offsets, changes_of_state(rows)).nonzero()[0]


def changes_of_state(rows: Columns) -> np.ndarray:
    """Return booleans for the rows on either side of each change of state."""
    states = np.array([rows[name] for name in _STATE_COLUMNS])
    marked = np.zeros(len(rows["time"]), bool)
    marked[1:] = (states[:, 1:] != states[:, :-1]).any(axis=0)
    marked[:-1] |= marked[1:]
    return marked


def lg_accretion_rate(rows: Columns, star: int) -> np.ndarray:
    """Return a compact object's ``lg_mdot``: transfer and wind capture, up to Eddington's rate."""
    states, masses = rows[f"S{star}_state"], rows[f"S{star}_mass"]
    unknown = np.full(len(masses), np.nan)
    donor = [rows.get(f"S{3 - star}_{name}", unknown) for name in _DONOR_COLUMNS]
    orbit = masses, rows[f"S{3 - star}_mass"], rows["separation"], rows["eccentricity"]
    lg_transfer = rows.get("lg_mtransfer_rate", unknown)
    supply = np.where(lg_transfer > ON_ABOVE, 10**lg_transfer, 0.0)
    supply += accretion.wind_capture_rate(*orbit, *donor)
    accreted = np.minimum(supply, accretion.eddington_rate(states, masses, donor[-1]))
    return np.log10(np.maximum(accreted, 10**OFF))


def _compact_object_columns(
    rows: Columns, star: int, first_spin: np.ndarray, first_mass: np.ndarray
) -> Columns:
    states, masses = rows[f"S{star}_state"], rows[f"S{star}_mass"]
    spins = accretion.spin_after_accretion(first_spin, np.maximum(masses / first_mass, 1.0))
    return {
        f"S{star}_lg_mdot": lg_accretion_rate(rows, star),
        f"S{star}_spin": np.minimum(spins, _HIGHEST_SPIN),
        f"S{star}_log_R": np.log10(accretion.compact_radius(states, masses)),
    }


def carried_columns(rows: Columns) -> tuple[str, ...]:
    """Return how the names begin of the columns that keep their value, if `rows` lack them."""
    return _CARRIED + tuple(f"S{k}_" for k in (1, 2) if rows[f"S{k}_state"][0] in COMPACT)


def append_rows(
    binary: Any, rows: Columns, chosen: np.ndarray, entry: Row, step: str | None, move: bool
) -> None:
    """Append the `chosen` rows to every history list, and to those of POSYDON's two hooks.

    With `move`, the last of them becomes the binary's present values, which POSYDON appends.
    """
    owners, n_appended, carried = _owners(binary), len(chosen) - move, carried_columns(rows)
    for owner, name, history, column in _PROPERTIES:
        if column in rows:
            values = rows[column][chosen].tolist()
        else:
            filler = entry[column] if column.startswith(carried) else np.nan
            values = [_PLACEHOLDERS.get(name, filler)] * len(chosen)
        if move:
            setattr(owners[owner], name, values.pop())
        getattr(owners[owner], history).extend(values)
    for hook_column, value in (("step_names", step), ("step_times", 0.0)):
        if hasattr(binary, hook_column):
            getattr(binary, hook_column).extend([value] * n_appended)


def follow_swapped_stars(binary: Any) -> None:
    """Mirror the tracks' rows after POSYDON's merger step has swapped the stars' whole histories.

    It leaves the binary's own columns, so that ``RLO1`` would name the star that gains mass.
    Rows with an event stay as a stock step would have left them.
    """
    phases = getattr(binary, "unthinned_rows", [])
    times = {time for phase in phases for time in phase["time"].tolist()}
    # Of several rows at one time, the later ones are other steps'.
    first_rows = {time: row for row, time in reversed(list(enumerate(binary.time_history)))}
    for row in (first_rows[time] for time in times & first_rows.keys()):
        if binary.event_history[row] is None:
            for words in (getattr(binary, f"{name}_history") for name in _NAMING_A_STAR):
                words[row] = words[row] and words[row].translate(_MIRROR)
            for name in _OF_STAR_1:
                own, other = (getattr(binary, f"{x}_history") for x in (name, other_star(name)))
                own[row], other[row] = other[row], own[row]
    binary.unthinned_rows = [_mirrored(phase) for phase in phases]


def _mirrored(rows: Columns) -> Columns:
    mirrored = {(other_star if x in COLUMNS else swap_stars)(x): rows[x] for x in rows}
    for name in _NAMING_A_STAR:
        if name in rows:
            mirrored[name] = np.array([word.translate(_MIRROR) for word in rows[name]], object)
    return mirrored
