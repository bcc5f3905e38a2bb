"""A binary with one supernova, so simple that an observed system's true rate is known."""

from functools import partial

import numpy as np
from scipy.stats import maxwell, norm, qmc

from posydon_sampling import Sampler, Targets
from posydon_sampling.priors.features import SupernovaFeatures
from posydon_tracks.common.physics.constants import (
    DAY,
    RSUN,
    period_from_separation,
    separation_from_period,
)

STAR = "H-rich_Core_H_burning"
LIFE, WIDENING, REMNANT, KICK_SIGMA = 1e6, 0.05, 0.6, 100.0
SYSTEM = {"CO_mass": (6.0, 0.3), "orbital_period": (20.0, 1e-4), "eccentricity": (0.4, 0.01)}
"""About one plain draw in 10,000 matches it."""


def evolve(points: np.ndarray) -> dict[str, np.ndarray]:
    """Return values before and after the supernova, for points of 7 coordinates."""
    core, companion = 5 * 4 ** points[:, 0], 5 + 20 * points[:, 1]
    separation = _closest_orbit(points[:, 1]) * 30 ** points[:, 2]
    kick = maxwell.ppf(points[:, 3], scale=KICK_SIGMA)
    cosine, angle = 2 * points[:, 5] - 1, 2 * np.pi * points[:, 4]
    direction = np.sqrt(1 - cosine**2) * np.array([np.sin(angle), 0 * angle, np.cos(angle)])
    direction[1] = cosine

    total, old_total = REMNANT * core + companion, core + companion
    scaled = direction * kick / _orbital_speed(old_total, separation)
    binding, eccentricity = _new_orbit(scaled, total / old_total)
    return {
        "core": core,
        "companion": companion,
        "old_period": period_from_separation(old_total, separation),
        "kick": kick,
        "period": period_from_separation(total, separation / binding),
        "eccentricity": eccentricity,
    }


def _closest_orbit(companion_quantile: np.ndarray) -> np.ndarray:
    """A common envelope, for light companions, makes a second way to each orbit."""
    return np.where(companion_quantile < 0.3, 6.0, 30.0)


def _orbital_speed(mass: np.ndarray, separation: np.ndarray) -> np.ndarray:
    return 2 * np.pi * separation * RSUN / (period_from_separation(mass, separation) * DAY) / 1e5


def _new_orbit(kick: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the old separation over the new, and the eccentricity; NaN if unbound."""
    x, y, z = kick[0], kick[1] + 1, kick[2]
    binding = 2 - (x**2 + y**2 + z**2) / kept
    binding[binding <= 0] = np.nan
    return binding, np.sqrt(1 - binding * (y**2 + z**2) / kept)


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


def true_values(n: int) -> np.ndarray:
    """Return the rate and the mean likelihood of `SYSTEM`, from `n` points, a power of two.

    Plain draws would be too noisy. So this integrates over the remnant, the companion, the new
    period and the kick in units of the orbital speed, and solves for the old orbit.
    """
    (mass, mass_error), (period, error), (e, e_error) = SYSTEM.values()
    uniform = qmc.Sobol(6, seed=0).random(n).T.clip(1e-12)
    remnant, companion = mass + 3 * mass_error * (2 * uniform[0] - 1), 5 + 20 * uniform[1]
    born, kick = period / (1 + WIDENING) ** uniform[2], norm.ppf(uniform[3:], scale=0.5)
    total, old_total = remnant + companion, remnant / REMNANT + companion
    binding, eccentricity = _new_orbit(kick, total / old_total)
    separation = separation_from_period(total, born) * binding
    place = np.log(separation / _closest_orbit(uniform[1])) / np.log(30)
    sigma = KICK_SIGMA / _orbital_speed(old_total, separation)

    weights = 6 * mass_error / (remnant * np.log(4)) * np.log(1 + WIDENING) / (1.5 * np.log(30))
    weights *= (norm.pdf(kick, scale=sigma) / norm.pdf(kick, scale=0.5)).prod(axis=0)
    chi = np.array([(remnant - mass) / mass_error, (eccentricity - e) / e_error])
    years = LIFE * 0.9973 * np.sqrt(2 * np.pi) * error / (WIDENING * born)
    likelihood = years * np.exp(-(chi**2).sum(axis=0) / 2)
    hits = (abs(chi[1]) < 3) & (place > 0) & (place < 1)
    return np.array([weights[hits].sum(), weights[hits] @ likelihood[hits]]) / n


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
