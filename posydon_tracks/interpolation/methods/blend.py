"""Moving a template track towards its aligned neighbours, in the stored form."""

from collections.abc import Sequence

import numpy as np

from posydon_tracks.common.compiled import njit
from posydon_tracks.common.physics.columns import (
    COLUMNS,
    DEPLETED,
    MASS_1,
    MASS_2,
    PERIOD,
    QUANTITIES,
    TIME,
    WHITE_DWARF_GAMMA,
    Kind,
)
from posydon_tracks.interpolation.methods import tuning
from posydon_tracks.interpolation.methods.shapes import TrackShapes
from posydon_tracks.interpolation.methods.warp import match_rows
from posydon_tracks.interpolation.methods.weights import NeighbourWeights


def column_limits(columns: Sequence[str]) -> np.ndarray:
    """Return three limits per column, (3, n_columns), which keep the blend a possible track.

    A neighbour's difference from the template counts up to the first. The result may leave the
    range of the neighbours by the second, but not the template's side of the third, so that a
    star passes through the template's states.
    """
    largest = {Kind.SWITCHED: tuning.LARGEST_RATE_CHANGE, Kind.HUGE: tuning.LARGEST_HUGE_CHANGE}
    limits = np.full((3, len(columns)), np.inf, dtype=np.float32)
    for position, name in enumerate(columns):
        is_smooth = name in QUANTITIES or COLUMNS[name].kind is Kind.INNER_MASS
        limits[:2, position] = (
            largest.get(COLUMNS[name].kind, 1e30),
            tuning.BLEND_MARGIN if is_smooth else 0.0,
        )
        if COLUMNS[name].kind is Kind.ABUNDANCE:
            limits[2, position] = DEPLETED
        elif name.endswith("center_gamma"):
            limits[2, position] = WHITE_DWARF_GAMMA
    return limits


@njit(cache=True)
def blend_tracks(
    times: np.ndarray,
    stored: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    shapes: TrackShapes,
    weighting: NeighbourWeights,
    limits: np.ndarray,
    offsets: np.ndarray,
    values: np.ndarray,
) -> None:
    """Fill `values` with tracks whose time column holds the step that leads to each row."""
    for query in range(len(weighting.nodes)):
        nodes, weights = weighting.nodes[query], weighting.weights[query]
        time = times[starts[nodes[0]] : stops[nodes[0]]]
        rows = stored[starts[nodes[0]] : stops[nodes[0]]]
        used = np.flatnonzero(weights[1:]) + 1
        others, weights = nodes[used], weights[used]
        places = match_rows(shapes, starts, nodes[0], others)
        track = values[offsets[query] : offsets[query + 1]]
        _blend_values(rows, stored, starts[others], places, weights, limits, track)

        stretch = np.zeros(len(time))
        for k, other in enumerate(others):
            _add_steps(time, times[starts[other] : stops[other]], places[k], weights[k], stretch)
        for row in range(len(time)):
            track[row, TIME] = (time[row] - time[max(row - 1, 0)]) * np.exp(stretch[row])
        for at in range(MASS_1, PERIOD + 1):
            track[0, at] = 0.0
        for at in (MASS_1, MASS_2):
            _keep_directions(rows[:, at], track[:, at])


@njit(cache=True)
def _keep_directions(template: np.ndarray, blended: np.ndarray) -> None:
    """Let a mass rise only where the template's does, and fall only where that falls."""
    start = 0
    while start < len(template) - 1:
        stop, direction = start, 0.0
        while stop < len(template) - 1 and direction * (template[stop + 1] - template[stop]) >= 0:
            direction = direction or np.sign(template[stop + 1] - template[stop])
            stop += 1
        origin, reached = blended[start], 0.0
        furthest = max(0.0, direction * (blended[stop] - origin))
        for row in range(start + 1, stop + 1):
            reached = min(furthest, max(reached, direction * (blended[row] - origin)))
            blended[row] = origin + direction * reached
        start = stop


@njit(cache=True, fastmath={"contract"})
def _blend_values(
    rows: np.ndarray,
    stored: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    limits: np.ndarray,
    track: np.ndarray,
) -> None:
    """Add the neighbours' weighted differences; a cell that either track lacks does not differ.

    Conditional expressions on flat arrays let the compiler use vector instructions.
    """
    n_rows, n_columns = rows.shape
    largest, margin = np.empty((2, n_rows, n_columns), dtype=np.float32)
    for row in range(n_rows):
        for at in range(n_columns):
            largest[row, at], margin[row, at] = limits[0, at], limits[1, at]
    own, largest, margin = rows.ravel(), largest.ravel(), margin.ravel()
    change, least, most = np.zeros_like(own), np.zeros_like(own), np.zeros_like(own)
    theirs = np.empty((n_rows, n_columns), dtype=np.float32)
    for k in range(len(weights)):
        for row in range(n_rows):
            whole = int(places[k, 0, row])
            share = np.float32(places[k, 0, row] - whole)
            before = np.uint64(starts[k] + whole)
            after = before + np.uint64(share > 0)
            for at in range(n_columns):
                first = stored[before, at]
                theirs[row, at] = first + share * (stored[after, at] - first)
        weight, flat = np.float32(weights[k]), theirs.ravel()
        for at in range(len(own)):
            apart = flat[at] - own[at]
            apart = _clip(apart if apart == apart else np.float32(0), -largest[at], largest[at])
            change[at] += weight * apart
            low, high = least[at], most[at]
            least[at], most[at] = apart if apart < low else low, apart if apart > high else high
    blended = track.ravel()
    for at in range(len(own)):
        blended[at] = own[at] + _clip(change[at], least[at] - margin[at], most[at] + margin[at])
    for column in np.flatnonzero(limits[2] < np.inf):
        for row in range(n_rows):
            if (track[row, column] > limits[2, column]) != (rows[row, column] > limits[2, column]):
                track[row, column] = rows[row, column]


@njit(cache=True)
def _clip(value: np.float32, low: np.float32, high: np.float32) -> np.float32:
    value = low if value < low else value
    return high if value > high else value


@njit(cache=True, error_model="numpy")
def _add_steps(
    time: np.ndarray, other: np.ndarray, places: np.ndarray, weight: float, stretch: np.ndarray
) -> None:
    """Add the weighted logarithm of how much longer each step takes in a neighbour."""
    overall = np.log(other[-1] / time[-1])
    for row in range(1, len(time)):
        step = _age(other, places[0, row]) - _age(other, places[1, row - 1])
        excess = np.log(step / (time[row] - time[row - 1])) - overall if step > 0 else 0.0
        excess = min(tuning.LARGEST_STRETCH, max(-tuning.LARGEST_STRETCH, excess))
        stretch[row] += weight * (overall + excess)


@njit(cache=True)
def _age(time: np.ndarray, place: float) -> float:
    at = int(place)
    return time[at] if place == at else time[at] + (place - at) * (time[at + 1] - time[at])
