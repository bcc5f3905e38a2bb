"""Freeze COSMIC's chance of a DCO merger and of an LMXB, as tables over the unit cube."""

from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.common import argument_parser
from benchmarks.sampling_targets import FROZEN, LEVELS
from posydon_sampling.core.picking import pick_systematically
from posydon_sampling.cosmic_simulator import CosmicSimulator
from posydon_sampling.priors.prior import Prior

TARGETS = ("DCO", "LMXB")


def fit_trees(features: np.ndarray, hits: np.ndarray) -> HistGradientBoostingClassifier:
    """Fit the chance of a hit. Where the points were drawn does not bias it."""
    trees = HistGradientBoostingClassifier(
        learning_rate=0.07, max_iter=300, max_leaf_nodes=48, l2_regularization=1.0, random_state=0
    )
    return trees.fit(features, hits)


def features(points: np.ndarray) -> np.ndarray:
    """Return the logarithms of both masses, their ratio, the period and the Roche radius."""
    start = Prior().transform(points)
    m1, m2 = start["S1_mass"], start["S2_mass"]
    root = np.cbrt(m1 / m2)
    lobe = start["separation"] * 0.49 * root**2 / (0.6 * root**2 + np.log1p(root))
    return np.log10(np.column_stack([m1, m2, m2 / m1, start["orbital_period"], lobe]))


def rich_features(points: np.ndarray) -> np.ndarray:
    """Return the `features`, and mixes of them that trees cannot form themselves."""
    plain = features(points)
    m1, m2, *_, lobe = plain.T
    mixes = [lobe - slope * m1 for slope in (0.5, 1, 2)]
    return np.column_stack([plain, points[:, 2], points[:, 1], *mixes, m1 + m2])


def gather(n_prior: int, n_guided: int) -> tuple[np.ndarray, np.ndarray]:
    """Evolve prior draws, then four rounds of draws near either target."""
    cosmic, rng = CosmicSimulator(list(TARGETS), seed=0), np.random.default_rng(0)
    points = rng.random((n_prior, 3))
    hits = cosmic(points)["hits"]
    for _ in range(4):
        candidates = rng.random((5 * n_guided, 3))
        known, unknown = features(points), features(candidates)
        chance = sum(fit_trees(known, hit).predict_proba(unknown)[:, 1] for hit in hits.T)
        new = candidates[np.unique(pick_systematically(np.sqrt(chance), n_guided // 4, rng))]
        points, hits = np.vstack([points, new]), np.vstack([hits, cosmic(new)["hits"]])
    return points, hits


def tabulate(points: np.ndarray, hits: np.ndarray, cells: int) -> np.ndarray:
    """Return the trees' chance at the centre of each cell, as `LEVELS` times its square root."""
    trees = HistGradientBoostingClassifier(
        learning_rate=0.05,
        max_iter=800 if len(points) > 10_000 else 10,
        max_leaf_nodes=48,
        l2_regularization=1.0,
        early_stopping=False,
        random_state=0,
    ).fit(rich_features(points), hits)
    centres = (np.indices(3 * [cells]).reshape(3, -1).T + 0.5) / cells
    chance = trees.predict_proba(rich_features(centres))[:, 1]
    return np.rint(LEVELS * np.sqrt(chance)).astype(np.uint8).reshape(3 * [cells])


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path(FROZEN.name))
    args = parser.parse_args()
    n_prior, n_guided, cells = (1500, 400, 8) if args.quick else (100_000, 160_000, 128)
    points, hits = gather(n_prior, n_guided)
    tables = {name: tabulate(points, hit, cells) for name, hit in zip(TARGETS, hits.T, strict=True)}
    np.savez_compressed(args.output, **tables)
    for (name, table), hit in zip(tables.items(), hits[:n_prior].T, strict=True):
        error = hit.std() / np.sqrt(n_prior)
        frozen = ((table / LEVELS) ** 2).mean()
        print(f"{name}: COSMIC {hit.mean():.5f} +- {error:.5f}, frozen {frozen:.5f}")


if __name__ == "__main__":
    main()
