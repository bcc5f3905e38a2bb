"""The default method: learn the mean squared importance of a draw, and draw by its root."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import qmc

from posydon_sampling.core.picking import subsample
from posydon_sampling.core.proposals import tuning
from posydon_sampling.core.proposals.base import Proposal, SamplingMethod
from posydon_sampling.core.proposals.emulation.region import PORTION, EmulatedRegion, is_emulated
from posydon_sampling.core.proposals.forecast import forecast_efficiency
from posydon_sampling.core.proposals.gaussian_basis import Heights
from posydon_sampling.core.proposals.mean_square import MeanSquare
from posydon_sampling.core.proposals.tail import Tail
from posydon_sampling.core.proposals.training_sets import (
    TrainingSet,
    leads_as_target,
    training_sets,
)
from posydon_sampling.core.record import Record
from posydon_tracks.common.arrays import Floats

TINY = 1e-200

Parts = list[tuple["Region | EmulatedRegion | Tail", float]]
"""Regions, each with the portion of the draws that it gets."""


@dataclass(frozen=True)
class Adaptive(SamplingMethod):
    """Refits a model of each target every generation, and always keeps some prior draws."""

    def efficiency(self, known: Record, positions: Floats) -> Floats:
        return forecast_efficiency(known, positions, self)

    def fit(self, known: Record, rng: np.random.Generator) -> Proposal:
        n_fresh, n_targets = int((~known.stale).sum()), known.hits.shape[1]
        if self.stale_trust == 1:
            n_fresh = len(known)
        elif n_fresh >= self.stale_trust * len(known):
            known = known[~known.stale] if known.stale.any() else known
        parts = [
            part for target in range(n_targets) for part in self._parts(known, target, n_fresh, rng)
        ]
        if not parts:
            return self.prior
        regions, portions = zip(*parts, strict=True)
        return DefensiveMixture(regions, [one / n_targets for one in portions], self.n_dim).draw

    def _parts(self, known: Record, target: int, n_fresh: int, rng: np.random.Generator) -> Parts:
        """Return where to draw for one target; the prior gets what the portions leave."""
        parts: Parts
        if is_emulated(known, target):
            parts = [(EmulatedRegion(known, target, self, rng), PORTION)]
        else:
            parts = self._around_hits(known, target, n_fresh, rng)
        if (leads := leads_as_target(known, target)) is None:
            return parts
        has_arrived = bool(known.hits[:, target].sum() >= tuning.HITS_TO_ARRIVE)
        share = tuning.ON_LEADS[has_arrived] if parts else 1.0
        on_leads = replace(self, goal="hits")._around_hits(leads, 0, n_fresh, rng)
        return [
            *((region, portion * (1 - share)) for region, portion in parts),
            *((region, portion * share) for region, portion in on_leads),
        ]

    def _around_hits(
        self, known: Record, target: int, n_fresh: int, rng: np.random.Generator
    ) -> Parts:
        trainings = training_sets(known, target, self.stale_trust)
        found = [self._regions(training, rng) for training in trainings]
        if not found:
            return []
        parts: Parts = []
        learnt = 1 - self._defence(found[-1][0], n_fresh)
        for tail in Tail.all_of(known, target):
            parts.append((tail, tuning.TAIL_PORTION * learnt))
            learnt *= 1 - tuning.TAIL_PORTION
        emphasis = np.r_[max(len(found) - 1, 1), np.ones(len(found) - 1)]
        for fits, part in zip(found, learnt * emphasis / emphasis.sum(), strict=True):
            parts += [(fit, part / len(fits)) for fit in fits]
        return parts

    def _regions(self, training: TrainingSet, rng: np.random.Generator) -> list["Region"]:
        """Fit a training set; more than once for rare bins, whose few hits leave much to chance."""
        n_fits = tuning.FITS if training.importance and not training.narrow else 1
        n_steered = self.n_dim - self.n_optional
        return [Region(MeanSquare(training, n_steered, rng), self, rng) for _ in range(n_fits)]

    def _defence(self, region: "Region", n_fresh: int) -> float:
        """Return the share of prior draws that is best if a rate of about 1/n is still unseen."""
        if region.model.narrow:  # Prior draws cannot find such a target; wider regions guard it.
            return tuning.NARROW_DEFENCE
        unseen = max(n_fresh, 1) ** -tuning.POWERS[self.goal]
        return float(np.clip(unseen / (unseen + region.total), *tuning.DEFENCE[self.goal]))


class Region:
    """A density that follows one model, and a Gaussian mixture that resembles it."""

    def __init__(self, model: MeanSquare, method: SamplingMethod, rng: np.random.Generator) -> None:
        self.model, self.power = model, tuning.POWERS[method.goal]
        self.candidates_per_draw = tuning.CANDIDATES * (1 + model.steers_kicks)
        self.mixture = np.full(len(model.basis), 1 / len(model.basis))
        self.total = 1.0
        for _ in range(2):
            points = DefensiveMixture([self], [1.0], method.n_dim).candidates(
                tuning.PILOT_CANDIDATES, rng
            )
            exponents = model.basis.exponents(points)
            parts = model.basis.densities(points, exponents)
            cover = tuning.UNIFORM_CANDIDATES + (1 - tuning.UNIFORM_CANDIDATES) * (
                parts @ self.mixture
            )
            weights = self._score(points, exponents) / cover
            self.total = weights.sum() / tuning.PILOT_CANDIDATES + TINY
            claims = self.mixture * ((weights / cover) @ parts) + TINY
            self.mixture = (
                1 - tuning.EVEN_CANDIDATES
            ) * claims / claims.sum() + tuning.EVEN_CANDIDATES / len(claims)

    def place(self, choice: Floats, points: Floats) -> Floats:
        """Turn uniform `points` into draws from the mixture; `choice` picks each one's Gaussian."""
        which = np.searchsorted(np.cumsum(self.mixture)[:-1], choice)
        basis = self.model.basis
        points[:, basis.columns] = basis.place(which, points[:, basis.columns])
        return points

    def densities(self, points: Floats) -> tuple[Floats, Heights]:
        """Return the wanted density, normalised roughly, and that of the mixture, exactly."""
        exponents = self.model.basis.exponents(points)
        parts = self.model.basis.densities(points, exponents)
        return self._score(points, exponents) / self.total, parts @ self.mixture.astype(np.float32)

    def _score(self, points: Floats, exponents: Heights) -> Floats:
        return self.model(points, exponents) ** self.power


class DefensiveMixture:
    """Draws `portions` of the points from `regions`, and the rest from the prior.

    Candidates come from a mixture whose density is known, and are kept with known probabilities.
    So the weights are exact, however wrong the models or their normalisation.
    """

    def __init__(
        self, regions: Sequence[Region | EmulatedRegion | Tail], portions: list[float], n_dim: int
    ) -> None:
        self.regions, self.portions, self.n_dim = regions, np.array(portions), n_dim
        self.covers = (1 - tuning.UNIFORM_CANDIDATES) * self.portions / self.portions.sum()

    def candidates(self, count: int, rng: np.random.Generator) -> Floats:
        """Make `count` candidates, a power of two, and return those inside the cube."""
        sobol = qmc.Sobol(self.n_dim + 1, seed=rng).random(count) + 2.0**-31
        choice, points = sobol[:, 0], sobol[:, 1:]
        for region, cover in zip(self.regions, self.covers, strict=True):
            own = (choice > 0) & (choice <= cover)
            points[own] = region.place(choice[own] / cover, points[own])
            choice -= cover
        return points[((points > 0) & (points < 1)).all(axis=1)]

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return `size` points in random order, and prior over proposal density at each."""
        per_draw = max(region.candidates_per_draw for region in self.regions)
        count = 2 ** int(np.ceil(np.log2(size * per_draw)))
        points = self.candidates(count, rng)
        wanted, cover = self.densities(points)
        order = np.argsort(wanted, kind="stable")  # Subsampling in this order stratifies the draws.
        rows, kept = subsample((wanted / cover)[order], size, rng)
        rows, shuffle = order[rows], rng.permutation(size)
        return points[rows][shuffle], (size / (count * cover[rows] * kept))[shuffle]

    def densities(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the wanted density and that of the candidates."""
        parts = np.array([region.densities(points) for region in self.regions])
        wanted = 1 - self.portions.sum() + self.portions @ parts[:, 0]
        return wanted, tuning.UNIFORM_CANDIDATES + self.covers @ parts[:, 1]
