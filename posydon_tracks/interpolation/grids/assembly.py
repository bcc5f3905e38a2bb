"""From the rows of runs to a `Grid`."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

import numpy as np

from posydon_tracks.common.physics.columns import MASS_1, PERIOD, SEPARATION, TIME
from posydon_tracks.common.physics.constants import separation_from_period
from posydon_tracks.interpolation.grids.encoding import encode, without_sentinels
from posydon_tracks.interpolation.grids.grid import NO_TRACK_CLASS, Grid
from posydon_tracks.interpolation.grids.runs import UnusableRunError, probed
from posydon_tracks.interpolation.grids.siblings import detached_path, follow_path
from posydon_tracks.interpolation.grids.transfer import rebuild_transfer
from posydon_tracks.interpolation.tracks.constrain import make_increasing

ReadRun = Callable[[int], np.ndarray]
"""Returns a node's rows with MESA's model number as a last column, or raises `UnusableRunError`."""

# A spare row lies this near the line through its neighbours, as a share of each column's range.
# Downsampled BPASS and MESA runs have under 0.2 of them, and whole ones 0.4 or more.
_SPARE_WITHIN, _MOST_SPARE = 0.01, 0.3
_MOST_ROWS_HELD = 30_000  # in memory at once: 30 MB


def with_rows(nodes: Grid, read: ReadRun) -> Grid:
    """Return a grid's usable nodes, with the rows that `read` gives, and gaps in them filled.

    The rows go to an unnamed temporary file, so that a grid of any size takes little memory.
    """
    columns, left_out = nodes.columns, Counter(nodes.left_out)
    starts, stops = np.zeros((2, len(nodes)), dtype=np.int64)
    times, n_rows, stored = [np.empty(0)], 0, nodes.stored
    with tempfile.TemporaryFile() as scratch:
        for siblings in _siblings(nodes, read, left_out):
            path = detached_path([rows for rows, _ in siblings.values()], columns)
            for node, (rows, model_numbers) in siblings.items():
                track = rebuild_transfer(rows, columns, model_numbers)
                if not np.median(np.diff(model_numbers)) <= 1:
                    track = follow_path(track, columns, path)
                scratch.write(encode(track, nodes.initial[node], columns).tobytes())
                times.append(track[:, TIME].copy())
                starts[node], n_rows = n_rows, n_rows + len(track)
                stops[node] = n_rows
        scratch.flush()
        if n_rows:
            stored = np.asarray(np.memmap(scratch, np.float32, "r", 0, (n_rows, len(columns))))
    ages = np.concatenate(times)
    ages.setflags(write=False)
    grid = replace(
        nodes, starts=starts, stops=stops, times=ages, stored=stored, left_out=dict(left_out)
    )
    return grid.subset(grid.has_track | (grid.classes == NO_TRACK_CLASS))


def _siblings(
    nodes: Grid, read: ReadRun, left_out: Counter[str]
) -> Iterator[dict[int, tuple[np.ndarray, np.ndarray]]]:
    """Yield the rows and model numbers of the usable runs, those with the same M1 together."""
    moving = np.flatnonzero(nodes.classes != NO_TRACK_CLASS)
    has_every_row = _has_every_row(read, moving)
    masses = np.log10(nodes.initial[:, 0]).round(4)
    for _, group in groupby(sorted(moving.tolist(), key=masses.item), key=masses.item):
        siblings, n_rows = {}, 0
        for node in group:
            try:
                rows = _from_age_zero(read(node), nodes.initial[node])
            except UnusableRunError as reason:
                left_out[str(reason)] += 1
                continue
            model_numbers = np.where(np.isnan(rows[:, -1]) & has_every_row, 0, rows[:, -1])
            siblings[node] = without_sentinels(rows[:, :-1], nodes.columns), model_numbers
            if (n_rows := n_rows + len(rows)) > _MOST_ROWS_HELD:
                yield siblings
                siblings, n_rows = {}, 0
        yield siblings


def _has_every_row(read: ReadRun, nodes: np.ndarray) -> bool:
    """Judge by some runs whether no row was dropped, for a grid without model numbers."""
    shares = []
    for node in probed(nodes):
        with suppress(UnusableRunError), np.errstate(all="ignore"):
            track = read(node)[:, :-1]
            ages, before, after = track[:, [TIME]], track[:-2], track[2:]
            line = before + (after - before) * (ages[1:-1] - ages[:-2]) / (ages[2:] - ages[:-2])
            is_needed = np.abs(line - track[1:-1]) > _SPARE_WITHIN * np.ptp(track, axis=0)
            shares.append(np.count_nonzero(~is_needed.any(axis=1)) / len(track))
    return bool(shares) and bool(np.median(shares) > _MOST_SPARE)


def _from_age_zero(track: np.ndarray, initial: np.ndarray) -> np.ndarray:
    """Return the track with a first row at age 0 and its initial values, and increasing ages."""
    orbit = track[:, MASS_1 : PERIOD + 1]
    if not (np.all((orbit > 0) & (orbit < 1e98)) and np.all(np.abs(track[:, TIME]) < 1e98)):
        raise UnusableRunError("a mass, period or age that is not physical")
    if track[0, TIME] > 0 or len(track) == 1 or np.abs(orbit[0] / initial - 1).max() > 1e-6:
        track = np.concatenate([track[:1], track])
    track[0, TIME] = 0.0
    track[0, MASS_1 : PERIOD + 1] = initial
    track[:, SEPARATION] = separation_from_period(
        track[:, MASS_1 : MASS_1 + 2].sum(axis=1), track[:, PERIOD]
    )
    make_increasing(track[:, TIME])
    return track
