"""The coordinates in which outcomes are learnt, and those in which candidates are drawn.

These know nothing of the simulator. Subclasses that do make the same problem much simpler.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from posydon_tracks.common.arrays import Floats

EDGE = 1e-15


class Chart:
    """The `columns` of the cube, mapped to where the prior is a standard Gaussian."""

    def __init__(self, columns: NDArray[np.intp]) -> None:
        self.columns = columns

    def forward(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the coordinates of `points`, and the log of the prior's density in them.

        The latter is infinite for a point that the chart does not reach.
        """
        normal = ndtri(points[:, self.columns].clip(EDGE, 1 - EDGE))
        return normal, log_gaussian(normal)

    def backward(self, coordinates: Floats, points: Floats, spare: Floats) -> Floats:
        """Write `coordinates` into `points`; NaN where there is no such point.

        Where there are several, the uniform numbers `spare`, (k,), choose one.
        """
        points[:, self.columns] = ndtr(coordinates)
        return points


class Features:
    """Coordinates in which the outcomes change smoothly.

    Parameters
    ----------
    points, waypoints : (k, n_dim) and (k, any number) float
        The draws so far and their `Approach.waypoints`, for a subclass to learn from.

    Attributes
    ----------
    exact : (k, d) float
        The features of these draws, with the benefit of hindsight.
    guess : (d,) float
        How much each feature is expected to matter.
    """

    def __init__(self, points: Floats, waypoints: Floats) -> None:
        self.exact, self.guess = ndtri(points), np.ones(points.shape[1])

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the features to expect, (k, d), and a measure of their error, (k,)."""
        return ndtri(points.clip(EDGE, 1 - EDGE)), np.zeros(len(points))

    def charts(self, columns: NDArray[np.intp]) -> list[Chart]:
        """Return charts of these `columns`; a posterior may look Gaussian in any of them."""
        return [Chart(columns)]


def log_gaussian(normal: Floats) -> Floats:
    """Return the log of the standard Gaussian's density at points of shape (k, d)."""
    return -((normal**2).sum(axis=1) + normal.shape[1] * np.log(2 * np.pi)) / 2
