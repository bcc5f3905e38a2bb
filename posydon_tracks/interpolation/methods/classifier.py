"""The aligned method's classifier: kriging of each class's indicator function.

It works in the donor's mass, the mass ratio and the donor's Roche lobe, on which the borders of
stability depend. That space is cut open along the `borders` of overflow, so that nodes
across one of them count as far away.
"""

import numpy as np
from scipy.spatial import KDTree

from posydon_tracks.common.compiled import njit
from posydon_tracks.interpolation.grids.grid import Grid
from posydon_tracks.interpolation.grids.space import Space
from posydon_tracks.interpolation.methods import tuning
from posydon_tracks.interpolation.methods.base import FittedArrays
from posydon_tracks.interpolation.methods.borders import fit_borders, stages_passed
from posydon_tracks.interpolation.methods.kriging import (
    Kernel,
    covariances,
    fading,
    kriging_weights,
)
from posydon_tracks.interpolation.tracks.lobes import log_lobes


class Classifier:
    """Gives the probability of each class, with the arrays `fitted` by `tune`."""

    def __init__(self, grid: Grid, labels: np.ndarray, fitted: FittedArrays) -> None:
        self._labels, self._n_classes = labels, labels.max() + 1
        self._borders, self._units = fitted["borders"], fitted["class_units"]
        self._scales = np.array(fitted["class_scales"])
        self._tree = KDTree(self._places(grid.initial))

    @classmethod
    def tune(cls, grid: Grid, space: Space, labels: np.ndarray) -> FittedArrays:
        """Fit the borders, and choose the scales on left-out nodes near other classes."""
        mass, second, period = space.spacing
        second = second if space.uses_mass_ratio else max(mass, second)
        fitted = {
            "borders": fit_borders(grid, n_knots=round(np.ptp(space.bounds[:, 0])) + 1),
            "class_units": np.array([mass, second, 2 / 3 * period, space.uses_mass_ratio]),
            "class_scales": tuning.CLASS_SCALES,
        }
        tree = cls(grid, labels, fitted)._tree
        others = _nearest(tree, tree.data, tuning.CLASS_NODES + 1)[:, 1:]
        bordering = np.flatnonzero((labels[others[:, :8]] != labels[:, np.newaxis]).any(axis=1))
        tested = np.random.default_rng(0).permutation(bordering)[: tuning.CLASS_NODES_TESTED]
        truth = labels[tested, np.newaxis] == np.arange(labels.max() + 1)
        errors = [
            np.sum(
                (
                    _krige(
                        tree.data[tested], others[tested], tree.data, labels, truth.shape[1], scales
                    )
                    - truth
                )
                ** 2
            )
            for scales in tuning.CLASS_SCALES[:, np.newaxis]
        ]
        best = np.argsort(errors, kind="stable")[: tuning.CLASS_SCALES_AVERAGED]
        return fitted | {"class_scales": tuning.CLASS_SCALES[best]}

    def probabilities(self, initial: np.ndarray) -> np.ndarray:
        """Return the probability of each class, (n, n_classes)."""
        places = self._places(initial)
        nodes = _nearest(self._tree, places, tuning.CLASS_NODES)
        return _krige(places, nodes, self._tree.data, self._labels, self._n_classes, self._scales)

    def _places(self, initial: np.ndarray) -> np.ndarray:
        log_mass, ratio = np.log10(initial[:, 0]), initial[:, 1] / initial[:, 0]
        lobe = log_lobes(initial)[:, 0] - tuning.RADIUS_SLOPE * log_mass
        places = np.array([log_mass, ratio if self._units[3] else np.log10(ratio), lobe]).T
        places = np.divide(places, self._units[:3], order="C")
        places[:, 2] += tuning.BORDER_GAP * stages_passed(initial, self._borders)
        return places


def _nearest(tree: KDTree, queries: np.ndarray, k: int) -> np.ndarray:
    k = min(k, tree.n)
    return tree.query(queries, k)[1].reshape(len(queries), k)


@njit(cache=True)
def _krige(
    queries: np.ndarray,
    nodes: np.ndarray,
    points: np.ndarray,
    labels: np.ndarray,
    n_classes: int,
    scales: np.ndarray,
) -> np.ndarray:
    found = np.zeros((len(queries), n_classes))
    for query in range(len(queries)):
        near, chances = nodes[query], found[query]
        if np.all(labels[near[: tuning.CLASS_UNANIMOUS]] == labels[near[0]]):
            chances[labels[near[0]]] = 1.0
            continue
        noise = np.full(len(near), tuning.CLASS_NOISE)
        noise[0] *= fading(queries[query], points[near[0]])
        for second, third in scales:
            kernel = Kernel(second, third, tuning.CLASS_SMOOTHNESS, 0.0, (0.0, 0.0), 0.0)
            weights = kriging_weights(covariances(queries[query], near, points, kernel), noise)
            for k in range(len(near)):
                chances[labels[near[k]]] += weights[k]
        total = np.maximum(chances, 0.0).sum()
        for label in range(n_classes):
            chances[label] = max(chances[label], 0.0) / total
    return found
