"""How long each binary is seen above each luminosity."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from posydon_tracks.analysis.intervals import Intervals, Pieces
from posydon_tracks.analysis.xrays.emission import MODES, XrayModel
from posydon_tracks.common.arrays import Floats, row_ranges
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.constants import DONOR_MASS_EDGES
from posydon_tracks.common.physics.states import NS_OR_BH

SPLITS = {
    "accretor": NS_OR_BH,
    "donor": ("LMXB", "IMXB", "HMXB"),
    "surface": ("H_rich", "He_rich"),
    "mode": MODES,
}
GROUPS = ("total", *(name for split in SPLITS.values() for name in split))
_FIRST_GROUP = np.cumsum([1, *map(len, SPLITS.values())])[:-1, np.newaxis]

# A piece is halved until it changes by less than this, in dex, or is a tiny part of its interval.
_SMOOTH = 0.05
_HALVINGS = 14
_CELLS = 4_000_000

# The rows of a sample: log luminosity, visibility, then the position in each split.
_LOG_L, _VISIBILITY, _KINDS = 0, 1, slice(2, None)


def above_levels(
    intervals: Intervals,
    pieces: Pieces,
    time_weight: Callable[[Floats, Floats], Floats],
    model: XrayModel,
    modes: Sequence[str],
    levels: Floats,
) -> Iterator[tuple[NDArray[np.intp], Floats]]:
    """Yield some binaries of the chunk, and their (group, binary, level) weighted time in sight.

    `time_weight` gives what the time between two ages counts for.
    """
    log_levels = np.log10(levels)
    pieces, before, after = _refine(intervals, pieces, model, log_levels[0])
    ages = (intervals.at(pieces.which, at)["age"] for at in (pieces.start, pieces.end))
    amount = time_weight(*ages) * (before[_VISIBILITY] + after[_VISIBILITY]) / 2
    kinds = before[_KINDS].astype(np.intp)
    amount *= np.isin(kinds[-1], [MODES.index(mode) for mode in modes])
    piece, level, share = _shares(before[_LOG_L], after[_LOG_L], log_levels)
    groups = np.vstack([np.zeros_like(pieces.which), kinds + _FIRST_GROUP])
    owners, owner = np.unique(intervals.binary[pieces.which], return_inverse=True)

    batch = max(1, _CELLS // (len(GROUPS) * len(levels)))
    for first in range(0, len(owners), batch):
        shape = (len(GROUPS), len(owners[first : first + batch]), len(levels))
        mine = owner[piece] // batch == first // batch
        part = piece[mine]
        cells = (groups[:, part] * shape[1] + owner[part] - first) * shape[2] + level[mine]
        amounts = np.tile(amount[part] * share[mine], len(groups))
        binned = np.bincount(cells.ravel(), amounts, int(np.prod(shape))).reshape(shape)
        yield (
            owners[first : first + batch],
            binned[..., ::-1].cumsum(axis=-1, dtype=float)[..., ::-1],
        )


def _sample(
    intervals: Intervals, which: NDArray[np.intp], fraction: Floats, model: XrayModel, floor: float
) -> Floats:
    rows = intervals.at(which, fraction)
    emission = model.emission(rows)
    for interval in which[~np.isfinite(emission.luminosity)]:
        index = intervals.histories.index[intervals.row[interval]]
        raise InputError(
            f"Binary {index} is an X-ray binary on rows where a mass, the orbit, or the donor's "
            "radius or luminosity is NaN. Correct them, or give it a weight of 0 in `weights`."
        )
    return np.array(
        [
            np.log10(np.maximum(emission.luminosity, 10 ** (floor - 1))),
            emission.visibility,
            rows["accretor_state"] == "BH",
            np.searchsorted(DONOR_MASS_EDGES, rows["donor_mass"], side="right"),
            rows["donor_surface_h1"] <= 0.01,
            emission.mode.codes,
        ]
    )


def _refine(
    intervals: Intervals, pieces: Pieces, model: XrayModel, floor: float
) -> tuple[Pieces, Floats, Floats]:
    """Return smooth pieces that rise above the floor, and the samples at their two ends."""
    which, start, end = pieces.which, pieces.start, pieces.end
    before, after = (_sample(intervals, which, at, model, floor) for at in (start, end))
    finished = []
    for halving in range(_HALVINGS + 1):
        seen = np.maximum(before[_LOG_L], after[_LOG_L]) > floor
        dim, bright = np.sort([before[_VISIBILITY], after[_VISIBILITY]], axis=0)
        rough = (np.abs(after[_LOG_L] - before[_LOG_L]) > _SMOOTH) | (bright > dim * 10**_SMOOTH)
        rough = (rough & seen) | (before[_KINDS] != after[_KINDS]).any(axis=0)
        rough &= halving < _HALVINGS
        finished.append([part[..., seen & ~rough] for part in (which, start, end, before, after)])
        if not rough.any():
            break
        which, start, end = which[rough], start[rough], end[rough]
        centre = (start + end) / 2
        middle = _sample(intervals, which, centre, model, floor)
        which, start, end = np.r_[which, which], np.r_[start, centre], np.r_[centre, end]
        before, after = np.hstack([before[:, rough], middle]), np.hstack([middle, after[:, rough]])
    which, start, end, before, after = (np.hstack(part) for part in zip(*finished, strict=True))
    return Pieces(which, start, end), before, after


def _shares(
    before: Floats, after: Floats, levels: Floats
) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """Return each piece's share of time between each level and the next, where it has any."""
    low, high = np.minimum(before, after), np.maximum(before, after)
    first = np.maximum(np.searchsorted(levels, low) - 1, 0)
    level, offsets = row_ranges(first, np.searchsorted(levels, high))
    piece = np.repeat(np.arange(len(low)), np.diff(offsets))
    low, high = low[piece], high[piece]
    overlap = np.minimum(high, np.r_[levels[1:], np.inf][level]) - np.maximum(low, levels[level])
    return piece, level, np.divide(overlap, high - low, out=np.ones_like(low), where=high > low)
