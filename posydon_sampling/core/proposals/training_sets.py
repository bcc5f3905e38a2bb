"""What to aim at for one target: its hits and, while they are rare, its near misses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from posydon_sampling.core.approach import Approach
from posydon_sampling.core.proposals import tuning
from posydon_sampling.core.proposals.importance import Importance
from posydon_sampling.core.record import NARROW_HITS, Record
from posydon_tracks.common.arrays import Floats


@dataclass(frozen=True)
class TrainingSet:
    """What a model is to learn.

    Attributes
    ----------
    points : (k, n_dim) float
    labels : (k,) float
        1 for a hit and 0 for a miss; in between for a hit that is part of the way to a level.
    ratios : (k,) float
        Prior over proposal density where each point was drawn.
    trust : (k,) float
        How much each label counts.
    narrow : bool
        Whether the region is one that prior draws alone would not find.
    importance : Importance, optional
        If the labels are the hits, and these differ in how much they matter.
    """

    points: Floats
    labels: Floats
    ratios: Floats
    trust: Floats
    narrow: bool
    importance: Importance | None = None

    def levels(self) -> Iterator["TrainingSet"]:
        """Yield, for the hits that reach each level of importance, how far they get to the next."""
        if self.importance is None:
            return
        reached = 1.0 * self.importance.is_rated
        for low, high in pairwise(self.importance.levels):
            rows = np.flatnonzero(reached)
            trust = self.trust * reached
            reached = ((self.importance.values - low) / (high - low)).clip(0, 1)
            yield TrainingSet(
                self.points[rows], reached[rows], self.ratios[rows], trust[rows], False
            )


def training_sets(known: Record, target: int, stale_trust: float) -> list[TrainingSet]:
    """Return nested regions to draw from, the narrowest first; none if nothing is known.

    The narrowest holds the hits, made up to `tuning.NEAREST` draws with the nearest misses, and so
    tightens from one generation to the next. If prior draws would seldom land in it, wider
    regions are kept as well, through which another way to the target can still be found.
    """
    hits = known.hits[:, target]
    nearness = np.where(hits, np.inf, known.closeness[:, target])
    regions: list[Floats] = [hits.astype(float)]
    ratios, trust = known.weights / known.shares, np.where(known.stale, stale_trust, 1.0)
    tightened = False
    if np.isfinite(nearness).any():
        ranked = np.argsort(-nearness, kind="stable")
        n_nearest = min(tuning.NEAREST, len(known) // tuning.NEAREST_ONE_IN)
        narrowest = hits | (nearness > nearness[ranked[n_nearest]])
        wider = _wider_regions(nearness, ranked, ratios / len(known), narrowest)
        if (narrowest != hits).any():
            regions, tightened = [narrowest.astype(float)], True
        regions, tightened = regions + wider, tightened or bool(wider)
    found = []
    for labels in regions:
        importance = Importance.of(known, target) if (labels == hits).all() else None
        if importance or (labels.any() and not labels.all()):
            narrow = tightened or float(ratios @ labels) < NARROW_HITS
            found.append(TrainingSet(known.points, labels, ratios, trust, narrow, importance))
    return found


def leads_as_target(known: Record, target: int) -> Record | None:
    """Return the record of one target, hit by each draw that was on the way to an observed system.

    It is None if no draw tells of that way.
    """
    if not known.approach.size:
        return None
    leads = Approach.unpack(known.approach[:, target]).lead[:, None]
    if np.isnan(leads).all():
        return None
    closeness, nothing = np.where(np.isnan(leads), -np.inf, -leads), np.empty((len(known), 1, 0))
    return replace(
        known, hits=leads == 0, closeness=closeness, likelihood=1.0 * (leads == 0), worth=nothing
    )


def _wider_regions(
    nearness: Floats, ranked: NDArray[np.intp], masses: Floats, narrowest: NDArray[np.bool_]
) -> list[Floats]:
    """Return regions of rising prior mass, up to one that prior draws find by themselves."""
    if not narrowest.any():
        return []
    ranked = ranked[nearness[ranked] > -np.inf]
    enclosed = np.cumsum(masses[ranked])
    least, most = masses[narrowest].sum(), min(tuning.NEAREST / len(masses), enclosed[-1])
    count = int(
        np.clip(np.log(most / least) / np.log(tuning.LEVEL_RATIO), 0, tuning.MOST_WIDER_REGIONS)
    )
    edges = np.searchsorted(enclosed[:-1], np.geomspace(least, most, count + 1)[1:])
    return [1.0 * (nearness >= nearness[edge]) for edge in ranked[edges]]
