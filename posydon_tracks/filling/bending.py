"""The tracks of many phases in one grid, each bent between two rows of a history."""

import numpy as np
import pandas as pd

from posydon_tracks.analysis.chunks import Chunk
from posydon_tracks.common.physics.columns import MASS_1, PERIOD, TIME, other_star
from posydon_tracks.common.physics.states import COMPACT, ENVELOPE_EVENTS
from posydon_tracks.filling.phases import NO_TRACK, STOPPED, UNPHYSICAL
from posydon_tracks.interpolation.grids.grid import NO_TRACK_CLASS
from posydon_tracks.interpolation.model.interpolator import POSYDON_CLASSES, TrackInterpolator
from posydon_tracks.interpolation.tracks.cut import end_early, rows_inside
from posydon_tracks.interpolation.tracks.pin import pin, start_at

_UNSTABLE = "unstable_MT"
_WITH_TRACKS = [name for name in POSYDON_CLASSES if name != NO_TRACK_CLASS]


def bent_tracks(
    model: TrackInterpolator, chunk: Chunk, phases: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows and offsets of the phases' tracks in the grid's order, and their outcomes.

    The `phases` are all of this model's grid, and all flipped or none. One whose outcome is
    `NO_TRACK` has no place among the offsets. Ages count from the row before a phase's last.
    """
    columns, outcomes = model.columns, phases["outcome"].to_numpy(copy=True)
    names = list(map(other_star, columns)) if phases["flipped"].iloc[0] else columns
    entry, end = phases["entry"].to_numpy(), phases["end"].to_numpy()
    initial = np.column_stack([chunk[name][entry] for name in names[MASS_1 : PERIOD + 1]])
    classes = _classes(model, initial, phases["class"], chunk["event"][end])
    tracks = next(model.predict_batches(*initial.T, classes=classes, batch_size=len(phases)))
    found = tracks.lengths > 1
    outcomes[~found] = NO_TRACK
    if not found.all():
        tracks, initial, end = tracks[found], initial[found], end[found]

    compact = any(chunk[f"S{star}_state"][entry[0]] in COMPACT for star in (1, 2))
    offsets, unknown = tracks.offsets, np.full(len(end), np.nan)
    values = start_at(tracks.values, columns, initial, compact, offsets)
    ends = np.column_stack([chunk[name][end] if name in chunk else unknown for name in names])
    ends[:, TIME] = durations = ends[:, TIME] - chunk["time"][end - 1]
    # At the time limit POSYDON wrote a row of the nearest run, which is no state of this binary.
    stopped = outcomes[found] == STOPPED
    ends[stopped] = values[offsets[1:][stopped] - 1]
    ends[:, TIME] = np.maximum(ends[:, TIME], durations)
    values, unphysical = pin(values, columns, ends, compact, offsets)
    end_early(values, offsets, columns, np.where(stopped, durations, np.inf))
    outcomes[np.flatnonzero(found)[unphysical]] = UNPHYSICAL
    return *rows_inside(values, offsets, durations), outcomes


def _classes(
    model: TrackInterpolator, initial: np.ndarray, saved: pd.Series, last_events: pd.Categorical
) -> np.ndarray:
    """Return each phase's class: the `saved` one, or else the likeliest that ends as it does."""
    classes = saved.to_numpy(dtype=object, copy=True)
    unsaved = ~saved.isin(_WITH_TRACKS).to_numpy()
    if unsaved.any():
        chances = model.class_probabilities(*initial[unsaved].T)
        chances = chances.reindex(columns=_WITH_TRACKS).fillna(-1.0)
        events = last_events[unsaved]
        chances[_UNSTABLE] = np.select(
            [events.isin(ENVELOPE_EVENTS), events == "maxtime"], [2.0, chances[_UNSTABLE]], -2.0
        )
        classes[unsaved] = chances.idxmax(axis=1)
    return classes
