"""Kernel regression that learns its own metric, from the gradients of its last fit.

This is the recursive feature machine of Radhakrishnan et al. (2024), with a Matern 3/2 kernel. The
metric shrinks the directions that an output ignores, such as a kick that comes later.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from posydon_sampling.core.proposals.emulation import tuning
from posydon_tracks.common.arrays import Floats

TINY = 1e-12


def squared_distances(first: Floats, second: Floats) -> Floats:
    """Return those between (j, d) and (k, d) points, as (j, k), by one product in their type."""
    left = np.column_stack([-2 * first, (first**2).sum(axis=1), np.ones_like(first[:, 0])])
    right = np.column_stack([second, np.ones_like(second[:, 0]), (second**2).sum(axis=1)])
    squares = left @ right.T
    return np.abs(squares, out=squares)


class Regression:
    """One output as a smooth function of the inputs, which tends to `background` far from them.

    Parameters
    ----------
    inputs : (k, d) float
    output : (k,) float
    metric : (d, d) float
        To begin with: ``inputs @ metric`` are the coordinates in which the kernel is round.
    rounds : int
        How often to refine the metric before the last fit.
    background : float, optional
        By default the mean.
    least_noise : float

    Attributes
    ----------
    metric : (d, d) float
    errors : (k,) float
        By how much each row would be predicted wrongly without it.
    """

    def __init__(
        self,
        inputs: Floats,
        output: Floats,
        metric: Floats,
        rounds: int,
        background: float | None = None,
        least_noise: float = tuning.LEAST_NOISE,
    ) -> None:
        self._centre, self.metric = inputs.mean(axis=0), metric
        self._background = output.mean() if background is None else background
        inputs, output = inputs - self._centre, output - self._background
        scale = np.sqrt(np.mean(output**2)) + TINY
        noise = np.full(len(output), max(10 * tuning.LEAST_NOISE, least_noise))
        for left in range(rounds, -1, -1):
            size = np.sqrt((inputs @ self.metric).var(axis=0).sum()) + TINY
            self.metric = self.metric / (tuning.LENGTH * size)
            placed = inputs @ self.metric
            distances = np.sqrt(squared_distances(placed, placed))
            decay = np.exp(-distances)
            kernel = (1 + distances) * decay + np.diag(noise)
            inverse = dpotri(dpotrf(kernel.T, lower=1, overwrite_a=1)[0], lower=1, overwrite_c=1)[0]
            slopes = inverse @ output + output @ inverse - inverse.diagonal() * output
            self.errors = abs(slopes / inverse.diagonal())
            if left:
                # A draw that went another way is badly predicted, and then bends the fit less.
                noise = least_noise + tuning.NOISE_SHARE * (self.errors / scale) ** 2
                gradients = decay @ (slopes[:, None] * placed) - (decay @ slopes)[:, None] * placed
                self._refine(gradients @ self.metric.T, inputs.std(axis=0))
        self._placed, self._slopes = placed.astype(np.float32), slopes.astype(np.float32)

    def __call__(self, inputs: Floats) -> Floats:
        """Return the output at `inputs`, (k, d)."""
        placed = ((inputs - self._centre) @ self.metric).astype(np.float32)
        kernel = squared_distances(placed, self._placed)
        np.sqrt(kernel, out=kernel)
        decay = np.exp(-kernel)
        kernel += 1
        kernel *= decay
        return self._background + (kernel @ self._slopes).astype(float)

    def _refine(self, gradients: Floats, widths: Floats) -> None:
        gradients = gradients * widths
        lengths = np.linalg.norm(gradients, axis=1, keepdims=True)
        if np.median(lengths) > 0:
            gradients /= np.maximum(lengths, 2 * np.median(lengths))  # A jump is no direction.
            strengths, directions = np.linalg.eigh(gradients.T @ gradients)
            self.metric = (
                directions * strengths.clip(0) ** tuning.METRIC_POWER / (widths[:, None] + TINY)
            )
