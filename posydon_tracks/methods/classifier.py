"""The aligned method's classifier: kriging of each class's indicator function.

It works in the donor's mass, the mass ratio and the donor's Roche lobe, on which the borders of
stability depend. That space is cut open along `posydon_tracks.methods.borders`, so that nodes
across one of them count as far away.
"""

import itertools

import numpy as np
from numba import njit
from scipy.spatial import KDTree

from posydon_tracks.grids.grid import Grid
from posydon_tracks.grids.space import Space
from posydon_tracks.methods.base import Settings
from posydon_tracks.methods.borders import fit_borders, stages_passed
from posydon_tracks.methods.kriging import Kernel, covariances, fading, kriging_weights
from posydon_tracks.tracks.lobes import log_lobes

_N_NODES = 32
_N_DECIDING = 12  # if this many nearest nodes agree, so does the classifier
_MOST_TESTED = 400
_RADIUS_SLOPE = 0.6  # d log R / d log M on the main sequence
_CUT = 3.0  # spacings that a border adds to the distance
_SMOOTHNESS, _NOISE = 1.0, 0.1
# The scales of the second and third axes; the first are for grids too small to choose.
_CANDIDATES = np.array(list(itertools.product((1.0, 0.5, 2.0, 0.25, 4.0), (1.0, 0.5, 2.0))))
_N_AVERAGED = 3  # left-out nodes tell the best candidates apart poorly


class Classifier:
    """Gives the probability of each class, with the `settings` from `tune`."""

    def __init__(self, grid: Grid, labels: np.ndarray, settings: Settings) -> None:
        self._labels, self._n_classes = labels, labels.max() + 1
        self._borders, self._units = settings["borders"], settings["class_units"]
        self._scales = np.array(settings["class_scales"])
        self.node_stages = self.stages_passed(grid.initial)
        self._tree = KDTree(self._places(grid.initial, self.node_stages))

    @classmethod
    def tune(cls, grid: Grid, space: Space, labels: np.ndarray) -> Settings:
        """Fit the borders, and choose the scales on left-out nodes near other classes."""
        mass, second, period = space.spacing
        second = second if space.uses_mass_ratio else max(mass, second)
        settings = {
            "borders": fit_borders(grid, n_knots=round(np.ptp(space.bounds[:, 0])) + 1),
            "class_units": np.array([mass, second, 2 / 3 * period, space.uses_mass_ratio]),
            "class_scales": _CANDIDATES,
        }
        tree = cls(grid, labels, settings)._tree
        others = _nearest(tree, tree.data, _N_NODES + 1)[:, 1:]
        bordering = np.flatnonzero((labels[others[:, :8]] != labels[:, np.newaxis]).any(axis=1))
        tested = np.random.default_rng(0).permutation(bordering)[:_MOST_TESTED]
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
            for scales in _CANDIDATES[:, np.newaxis]
        ]
        best = np.argsort(errors, kind="stable")[:_N_AVERAGED]
        return settings | {"class_scales": _CANDIDATES[best]}

    def stages_passed(self, initial: np.ndarray) -> np.ndarray:
        """Return through how many of the `STAGES` star 1 of each binary stays in its lobe."""
        return stages_passed(initial, self._borders)

    def probabilities(self, initial: np.ndarray) -> np.ndarray:
        """Return the probability of each class, (n, n_classes)."""
        places = self._places(initial, self.stages_passed(initial))
        nodes = _nearest(self._tree, places, _N_NODES)
        return _krige(places, nodes, self._tree.data, self._labels, self._n_classes, self._scales)

    def _places(self, initial: np.ndarray, n_stages: np.ndarray) -> np.ndarray:
        log_mass, ratio = np.log10(initial[:, 0]), initial[:, 1] / initial[:, 0]
        lobe = log_lobes(initial)[:, 0] - _RADIUS_SLOPE * log_mass
        places = np.array([log_mass, ratio if self._units[3] else np.log10(ratio), lobe]).T
        places = np.divide(places, self._units[:3], order="C")
        places[:, 2] += _CUT * n_stages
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
        if np.all(labels[near[:_N_DECIDING]] == labels[near[0]]):
            chances[labels[near[0]]] = 1.0
            continue
        noise = np.full(len(near), _NOISE)
        noise[0] *= fading(queries[query], points[near[0]])
        for second, third in scales:
            kernel = Kernel(second, third, _SMOOTHNESS, 0.0, (0.0, 0.0), 0.0)
            weights = kriging_weights(covariances(queries[query], near, points, kernel), noise)
            for k in range(len(near)):
                chances[labels[near[k]]] += weights[k]
        total = np.maximum(chances, 0.0).sum()
        for label in range(n_classes):
            chances[label] = max(chances[label], 0.0) / total
    return found
