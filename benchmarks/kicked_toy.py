"""A binary with one supernova, cheap enough for plain draws to give an observed system's rate."""

from functools import partial

import numpy as np
from scipy.stats import maxwell

from posydon_sampling import Sampler, Targets
from posydon_sampling.priors.features import SupernovaFeatures
from posydon_tracks.common.physics.constants import DAY, RSUN, period_from_separation

STAR = "H-rich_Core_H_burning"
LIFE, WIDENING, REMNANT, KICK_SIGMA = 1e6, 0.05, 0.6, 100.0
SYSTEM = {"CO_mass": (6.0, 0.3), "orbital_period": (20.0, 1e-4), "eccentricity": (0.4, 0.01)}
"""About one plain draw in 10,000 matches it."""


def evolve(points: np.ndarray) -> dict[str, np.ndarray]:
    """Return values before and after the supernova, for points of 7 coordinates."""
    core, companion = 5 * 4 ** points[:, 0], 5 + 20 * points[:, 1]
    # A common envelope, for light companions, makes a second way to each orbit.
    separation = 30 * 30 ** points[:, 2] * np.where(points[:, 1] < 0.3, 0.2, 1.0)
    period = period_from_separation(core + companion, separation)
    kick, speed = maxwell.ppf(points[:, 3], scale=KICK_SIGMA), separation * RSUN / (period * DAY)
    cosine, angle = 2 * points[:, 5] - 1, 2 * np.pi * points[:, 4]
    direction = np.sqrt(1 - cosine**2) * np.array([np.sin(angle), 0 * angle, np.cos(angle)])
    direction[1] = cosine
    x, y, z = direction * kick * 1e5 / (2 * np.pi * speed) + [[0], [1], [0]]

    total = REMNANT * core + companion
    gravity = total / (core + companion)
    binding = 2 - (x**2 + y**2 + z**2) / gravity
    binding[binding <= 0] = np.nan
    return {
        "core": core,
        "companion": companion,
        "old_period": period,
        "kick": kick,
        "period": period_from_separation(total, separation / binding),
        "eccentricity": np.sqrt(1 - binding * (y**2 + z**2) / gravity),
    }


def simulate(points: np.ndarray, targets: Targets) -> dict:
    """Judge histories of three rows, in whose last part a wind widens the orbit."""
    one, n = evolve(points), len(points)
    state = np.where(np.isnan(one["period"]), "disrupted", "detached")
    columns = {
        "time": (0.0, 0.0, LIFE),
        "state": ("detached", state, state),
        "S1_state": (STAR, "BH", "BH"),
        "S2_state": 3 * (STAR,),
        "S1_mass": (one["core"], REMNANT * one["core"], REMNANT * one["core"]),
        "S2_mass": 3 * (one["companion"],),
        "orbital_period": (one["old_period"], one["period"], (1 + WIDENING) * one["period"]),
        "eccentricity": (0.0, one["eccentricity"], one["eccentricity"]),
        "S1_natal_kick_velocity": 3 * (one["kick"],),
        "S2_natal_kick_velocity": 3 * (np.nan,),
    }
    rows = {
        name: np.column_stack([np.broadcast_to(value, n) for value in values]).ravel()
        for name, values in columns.items()
    }
    return targets.judge_many(rows, np.repeat(np.arange(n), 3), n)._asdict()


def plain_estimates(n: int, seed: int = 0) -> np.ndarray:
    """Return the rate and the mean likelihood of `SYSTEM` from `n` plain draws, by hand."""
    (mass, mass_error), (period, error), (e, e_error) = SYSTEM.values()
    low, high = np.log((mass + np.array([-3, 3]) * mass_error) / REMNANT / 5) / np.log(4)
    points = np.random.default_rng(seed).random((n, 7))
    points[:, 0] = low + (high - low) * points[:, 0]
    one = evolve(points)
    chi = np.array(
        [(REMNANT * one["core"] - mass) / mass_error, (one["eccentricity"] - e) / e_error]
    )
    hits = (abs(chi[1]) < 3) & (one["period"] < period) & (period < (1 + WIDENING) * one["period"])
    years = LIFE * 0.9973 * np.sqrt(2 * np.pi) * error / (WIDENING * one["period"][hits])
    likelihood = years * np.exp(-(chi[:, hits] ** 2).sum(axis=0) / 2)
    return (high - low) / n * np.array([hits.sum(), likelihood.sum()])


def new_sampler(n: int, seed: int, n_kick_dim: int = 4) -> Sampler:
    """Return a sampler as a POSYDON run has it, for three birth dimensions and the kicks."""
    features = partial(SupernovaFeatures, n_kick_dim=n_kick_dim)
    n_dim = 3 + n_kick_dim
    return Sampler(n_dim, n, seed=seed, n_optional=n_kick_dim, features=features, observed=[0])


def search(n: int, seed: int, emulate: bool = True) -> Sampler:
    """Look for `SYSTEM`; unless told to `emulate`, by the order of the near misses alone."""
    sampler, targets = new_sampler(n, seed), Targets({"kind": "XRB", "observed": SYSTEM})
    while not sampler.done:
        draws = sampler.ask()
        outcomes = simulate(draws.points, targets)
        sampler.tell(draws, **outcomes | ({} if emulate else {"approach": None}))
    return sampler
