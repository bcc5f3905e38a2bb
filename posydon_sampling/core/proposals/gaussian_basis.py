"""Gaussians that follow the hits, from one over all of them down to one on a single hit."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2
from scipy.special import ndtri

from posydon_sampling.core.picking import subsample
from posydon_sampling.core.proposals import tuning
from posydon_sampling.core.proposals.stretch import Stretch
from posydon_tracks.common.arrays import Floats

Heights = NDArray[np.float32]


class GaussianBasis:
    """Gaussians of peak height 1. At 1/`tuning.NARROWING` of their width they are also densities.

    Parameters
    ----------
    columns : (d,) int
        The dimensions of the cube in which they vary.
    centres : (m, d) float
    covariances : (m, d, d) float
    scales : (m,) float
        By how much each may be expected to change the log odds of a hit.
    stretch : Stretch, optional
        Of the `columns`. The centres and covariances are in its coordinates.
    """

    def __init__(
        self,
        columns: NDArray[np.intp],
        centres: Floats,
        covariances: Floats,
        scales: Floats,
        stretch: Stretch | None = None,
    ) -> None:
        self.columns, self.centres, self.scales = columns, centres, scales
        self._stretch = stretch
        self.broadest = np.flatnonzero(scales != tuning.LONE_SCALE)[
            : sum(tuning.CLUSTER_COUNTS[:2])
        ]
        self._roots = np.linalg.cholesky(covariances) / tuning.NARROWING
        widths = np.sqrt(2 * np.pi) * np.diagonal(self._roots, axis1=1, axis2=2)
        self._log_peaks = -np.log(widths).sum(axis=1).astype(np.float32)

        # Each exponent is a quadratic in the point, so one matrix product gives them all.
        precisions = np.linalg.inv(covariances)
        self._pairs = first, second = np.triu_indices(len(columns))
        linear = np.einsum("mij,mj->mi", precisions, centres)
        self._quadratic = np.column_stack(
            [
                -precisions[:, first, second] * np.where(first == second, 0.5, 1),
                linear,
                -0.5 * (linear * centres).sum(axis=1),
            ]
        ).T

    @classmethod
    def around(
        cls,
        hits: Floats,
        columns: NDArray[np.intp],
        spacing: Floats,
        narrow: bool,
        rng: np.random.Generator,
        emphasis: Floats | None = None,
    ) -> "GaussianBasis":
        """Cover `hits`, (k, n_dim), which were found where draws lay `spacing`, (k,), apart.

        The hits found where draws were thinnest get a round Gaussian each, since they may be the
        first sign of a new channel. With an `emphasis`, (k,), the Gaussians follow the hits that
        have the most, on stretched axes, and some vary along one dimension alone.
        """
        hits, n_dim = hits[:, columns], len(columns)
        volume = spacing**n_dim * (1.0 if emphasis is None else emphasis)
        stretch = None if emphasis is None or narrow else Stretch.towards(hits, np.sqrt(volume))
        if stretch:
            hits, spacing = stretch(hits), spacing * stretch.jacobian(hits) ** (1 / n_dim)
        lone, _ = subsample(
            volume**2, tuning.LONE_HITS_IF_NARROW if narrow else tuning.LONE_HITS, rng
        )
        centres = [hits[lone]]
        covariances = [(tuning.LONE_WIDTH * spacing[lone, None, None]) ** 2 * np.eye(n_dim)]

        kept, _ = subsample(np.sqrt(volume), tuning.MOST_CLUSTERED_HITS, rng)
        hits, spacing, volume = hits[kept], spacing[kept], volume[kept]
        for count in np.unique(
            np.minimum(tuning.CLUSTER_COUNTS, 1 + len(hits) // tuning.HITS_PER_CLUSTER)
        ):
            means, spreads = _clusters(
                hits, spacing, hits[subsample(volume, count, rng)[0]], narrow
            )
            centres.append(means)
            covariances.append(tuning.WIDENING**2 * spreads)
        for column in range(n_dim if stretch else 0):
            count = min(tuning.SLABS, 1 + len(hits) // tuning.HITS_PER_CLUSTER)
            means, spreads = _slabs(hits, spacing, column, subsample(volume, count, rng)[0])
            centres.append(means)
            covariances.append(spreads)

        scales = np.full(
            sum(map(len, centres)),
            tuning.CLUSTER_SCALE_IF_NARROW if narrow else tuning.CLUSTER_SCALE,
        )
        scales[: len(lone)] = tuning.LONE_SCALE
        floor = tuning.NARROWEST**2 * np.eye(n_dim)
        return cls(
            columns, np.concatenate(centres), np.concatenate(covariances) + floor, scales, stretch
        )

    def __len__(self) -> int:
        return len(self.centres)

    def exponents(self, points: Floats) -> Heights:
        """Return the logarithm of each Gaussian, (k, m), at `points`, (k, n_dim)."""
        points, (first, second) = points[:, self.columns], self._pairs
        if self._stretch:
            points = self._stretch(points)
        terms = np.column_stack(
            [points[:, first] * points[:, second], points, np.ones(len(points))]
        )
        return (terms @ self._quadratic).astype(np.float32)

    def densities(self, points: Floats, exponents: Heights) -> Heights:
        """Return the density of each narrowed Gaussian, (k, m), given its `exponents` there."""
        densities = heights(exponents * np.float32(tuning.NARROWING**2) + self._log_peaks)
        if self._stretch:
            densities *= self._stretch.jacobian(points[:, self.columns]).astype(np.float32)[:, None]
        return densities

    def place(self, which: NDArray[np.intp], quantiles: Floats) -> Floats:
        """Turn uniform `quantiles`, (k, d), into draws from the narrowed Gaussians `which`."""
        points = self.centres[which] + np.einsum("kij,kj->ki", self._roots[which], ndtri(quantiles))
        return self._stretch.undo(points) if self._stretch else points


def heights(exponents: Heights) -> Heights:
    """Return the exponential, kept clear of the slow ends of single precision."""
    return np.exp(exponents.clip(-25, 80))


def _slabs(
    hits: Floats, spacing: Floats, column: int, starts: NDArray[np.intp]
) -> tuple[Floats, Floats]:
    """Return the centres and covariances of Gaussians that are narrow in one column only.

    A bin often depends on one dimension, as a chirp mass does on the primary's mass. These carry
    what one channel shows of that to the channels that have no hit yet.
    """
    own, n_dim = hits[:, [column]], hits.shape[1]
    means, spreads = _clusters(own, tuning.SLAB_BLUR * spacing, own[starts], narrow=False)
    centres = np.full((len(means), n_dim), 0.5)
    covariances = np.tile(tuning.SLAB_LENGTH**2 * np.eye(n_dim), (len(means), 1, 1))
    centres[:, column] = means[:, 0]
    covariances[:, column, column] = tuning.WIDENING**2 * spreads[:, 0, 0]
    return centres, covariances


def _clusters(hits: Floats, spacing: Floats, starts: Floats, narrow: bool) -> tuple[Floats, Floats]:
    """Return the means and covariances of k-means clusters; a cluster of one is round."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About empty clusters, which are dropped below.
        means, labels = kmeans2(hits, starts, iter=4, minit="matrix")
    members = (labels == np.unique(labels)[:, None]).astype(float)
    sizes = members.sum(axis=1)
    offsets = hits - means[labels]
    scatter = np.tensordot(members, offsets[:, :, None] * offsets[:, None], axes=1)
    blur = tuning.CLUSTER_BLUR * members @ spacing**2 / sizes
    if narrow:  # It may be far thinner in one direction than the draws are apart.
        blur[sizes > 2 * hits.shape[1]] = 0
    scatter += blur[:, None, None] * np.eye(hits.shape[1])
    return means[np.unique(labels)], scatter / sizes[:, None, None]
