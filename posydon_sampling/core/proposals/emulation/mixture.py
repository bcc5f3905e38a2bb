"""A mixture of Gaussians for the candidates, in one chart of the cube or in several."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from posydon_sampling.core.picking import subsample
from posydon_sampling.core.proposals.emulation import tuning
from posydon_sampling.core.proposals.emulation.coordinates import EDGE, Chart
from posydon_sampling.core.proposals.emulation.emulator import clusters
from posydon_sampling.core.proposals.gaussian_basis import GaussianBasis, Heights
from posydon_sampling.core.proposals.tuning import EVEN_CANDIDATES, NARROWEST, NARROWING
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.weighted_sum import effective_size


class Mixture:
    """Follows `points`, (k, n_dim), under each row of `weights`, in proportion to its sum.

    A chart in which that works well gets more of the draws.
    """

    def __init__(
        self, points: Floats, weights: Floats, charts: Sequence[Chart], rng: np.random.Generator
    ) -> None:
        self._charts, placed = charts, [chart.forward(points) for chart in charts]
        self._parts: list[tuple[int, _Gaussians]] = []
        shares = []
        for own in weights:
            count = effective_size(own) // tuning.POINTS_PER_GAUSSIAN
            count = int(np.clip(count, 1, tuning.MOST_GAUSSIANS))
            rows, kept = subsample(own, 4 * tuning.POINTS_PER_GAUSSIAN * count, rng)
            amounts, densities = own[rows] / kept, []
            for number, (coordinates, log_prior) in enumerate(placed):
                reached = np.isfinite(log_prior[rows])
                if reached.all() or reached.sum() > tuning.POINTS_PER_GAUSSIAN:
                    part = _Gaussians(coordinates[rows][reached], amounts[reached], count, rng)
                    self._parts.append((number, part))
                    densities.append(part.density(coordinates[rows], log_prior[rows]) + EDGE)
            shares += list(own.sum() * _evened(densities / np.sum(densities, axis=0) @ amounts))
        self._shares = np.array(shares) / sum(shares)

    def place(self, choice: Floats, points: Floats) -> Floats:
        """Turn uniform numbers, (k,) and (k, n_dim), into draws; some may be NaN."""
        which, within = _choose(self._shares, choice)
        for place, (number, part) in enumerate(self._parts):
            if (own := which == place).any():
                chart = self._charts[number]
                coordinates, spare = part.place(within[own], points[own][:, chart.columns])
                points[own] = chart.backward(coordinates, points[own], spare)
        return points

    def density(self, points: Floats) -> Floats:
        """Return the density in the cube at `points`, (k, n_dim)."""
        placed = [chart.forward(points) for chart in self._charts]
        return self._shares @ np.array([part.density(*placed[k]) for k, part in self._parts])


class _Gaussians:
    """About `count` clusters of weighted points, each in two widths.

    A coordinate with a sharp peak and long tails is first evened out by an inverse sinh.
    """

    def __init__(
        self, known: Floats, weights: Floats, count: int, rng: np.random.Generator
    ) -> None:
        weights, n_dim = weights * effective_size(weights) / weights.sum(), known.shape[1]
        self._middle, self._knees = _peaks(known, weights)
        known = np.arcsinh((known - self._middle) / self._knees) * self._knees

        # A cluster of few points takes the shape of them all.
        overall = np.atleast_2d(np.cov(known.T, bias=True, aweights=weights))
        overall += np.diag(overall.diagonal() + tuning.LEAST_VARIANCE) * n_dim / weights.sum()
        usual = overall * count ** (-2 / n_dim) * tuning.USUAL * n_dim
        squeezed = ndtr((known - known.mean(axis=0)) / np.sqrt(overall.diagonal()))
        _, labels = clusters(squeezed, count, rng)
        claims = (labels == np.arange(labels.max() + 1)[:, None]) * weights
        for left in (2, 1, 0):
            sizes = claims.sum(axis=1) + EDGE
            centres = claims @ known / sizes[:, None]
            offsets = known - centres[:, None]
            scatter = (claims[:, :, None] * offsets).swapaxes(1, 2) @ offsets
            covariances = (scatter + usual) / (sizes + tuning.USUAL * n_dim)[:, None, None]
            shares = _evened(sizes)
            if left:  # A step of expectation maximisation.
                self._set(centres, covariances, shares)
                parts = self._each(known, np.zeros(len(known))).T * shares[:, None]
                claims = parts / parts.sum(axis=0) * weights
        self._set(
            np.tile(centres, (2, 1)),
            np.concatenate([covariances * factor**2 for factor in tuning.WIDENINGS]),
            np.outer([1 - tuning.WIDE_SHARE, tuning.WIDE_SHARE], shares).ravel(),
        )

    def place(self, choice: Floats, quantiles: Floats) -> tuple[Floats, Floats]:
        """Return draws, and a uniform number for each that is left of its `choice`."""
        which, spare = _choose(self._shares, choice)
        evened = self._basis.place(which, quantiles) / self._knees
        return self._middle + self._knees * np.sinh(evened), spare

    def density(self, coordinates: Floats, log_prior: Floats) -> Floats:
        """Return the density over that of the prior."""
        scaled = (coordinates - self._middle) / self._knees
        log_prior = log_prior + np.log1p(scaled**2).sum(axis=1) / 2
        each = self._each(np.arcsinh(scaled) * self._knees, log_prior)
        return (each @ self._shares.astype(np.float32)).astype(float)

    def _set(self, centres: Floats, covariances: Floats, shares: Floats) -> None:
        every, self._shares = np.arange(centres.shape[1]), shares
        covariances = NARROWING**2 * covariances + NARROWEST**2 * np.eye(len(every))
        self._basis = GaussianBasis(every, centres, covariances, np.ones(len(centres)))

    def _each(self, coordinates: Floats, log_prior: Floats) -> Heights:
        """Return the density of each Gaussian over that of the prior, (k, m)."""
        exponents = self._basis.exponents(coordinates)
        exponents -= (log_prior / NARROWING**2).astype(np.float32)[:, None]
        return self._basis.densities(coordinates, exponents)


def _peaks(known: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return each column's median, and the knee of the inverse sinh that makes it most Gaussian."""
    order, each = np.argsort(known, axis=0), np.arange(known.shape[1])
    weights = weights / weights.sum()
    middle = known[order[(weights[order].cumsum(axis=0) < 0.5).sum(axis=0), each], each]
    knees = np.outer(tuning.KNEES, np.sqrt(weights @ (known - middle) ** 2 + tuning.LEAST_VARIANCE))
    scaled = (known - middle) / knees[:, None]
    variances = weights @ np.arcsinh(scaled) ** 2 * knees**2 + tuning.LEAST_VARIANCE
    costs = np.log(variances) + weights @ np.log1p(scaled**2)
    return middle, knees[costs.argmin(axis=0), each]


def _evened(claims: Floats) -> Floats:
    return (1 - EVEN_CANDIDATES) * claims / claims.sum() + EVEN_CANDIDATES / len(claims)


def _choose(shares: Floats, choice: Floats) -> tuple[np.ndarray, Floats]:
    """Return which share each uniform number falls in, and where in it, as a new uniform number."""
    starts = np.cumsum(shares) - shares
    which = np.searchsorted(starts[1:], choice)
    return which, (choice - starts[which]) / shares[which]
