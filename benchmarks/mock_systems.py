"""Mock observed systems: binaries that a simulator really makes, with very unequal errors."""

from dataclasses import dataclass

import numpy as np

from posydon_sampling import Sampler, Target
from posydon_sampling.targets.histories import whole_histories
from posydon_tracks.common.weighted_sum import effective_size

COLUMNS = ("CO_mass", "donor_mass", "orbital_period", "eccentricity")
HEAVY, LIGHT = "donor_mass >= 8", "donor_mass < 8"
DETACHED, OVERFLOWING = "state == 'detached'", "state != 'detached'"
HOLE, NEUTRON_STAR = "CO_state == 'BH'", "CO_state == 'NS'"


@dataclass(frozen=True)
class Template:
    """A class of binary, and its errors: absolute for the eccentricity, and otherwise relative."""

    kind: str
    limits: tuple[str, ...]
    errors: dict[str, float]

    def target(self, values: dict[str, float], errors: dict[str, float] | None = None) -> dict:
        errors = errors or self.errors_of(values)
        observed = {name: (values[name], errors[name]) for name in values}
        return {"kind": self.kind, "limits": list(self.limits), "observed": observed}

    def errors_of(self, values: dict[str, float]) -> dict[str, float]:
        return {
            name: error * (1 if name == "eccentricity" else values[name])
            for name, error in self.errors.items()
        }


def _x_ray(limits: tuple[str, ...], *errors: float, longest: float = 50) -> Template:
    limits = (*limits, f"orbital_period < {longest}")
    return Template("XRB", limits, dict(zip(COLUMNS, errors, strict=False)))


# Each has errors of about the size published for the system that it is named after.
# X-ray binaries are seen at short periods, and double pulsars at shorter ones.
TEMPLATES = {
    "VFTS 243": _x_ray((HOLE, DETACHED, HEAVY), 0.2, 0.09, 4e-5, 0.012),
    "Cyg X-1": _x_ray((HOLE, DETACHED, HEAVY), 0.1, 0.18, 3e-6, 0.003),
    "Vela X-1": _x_ray((NEUTRON_STAR, DETACHED, HEAVY), 0.075, 0.04, 3e-6, 0.0012),
    "LMC X-3": _x_ray((HOLE, OVERFLOWING), 0.08, 0.16, 6e-7),
    "Her X-1": _x_ray((NEUTRON_STAR, OVERFLOWING), 0.2, 0.13, 1e-9),
    "Gaia BH1": _x_ray((DETACHED, LIGHT), 0.02, 0.05, 3e-4, 0.005, longest=1000),
    "GW150914": Template("BBH", (), {"chirp_mass": 0.055, "mass_ratio": 0.15}),
    "pulsar": Template(
        "DCO",
        ("orbital_period < 1",),
        {"total_mass": 0.01, "mass_ratio": 0.1, "orbital_period": 1e-9},
    ),
}


def mock_system(template, rows, binary, rng) -> tuple[dict, int]:
    """Observe one of these histories at a random moment; return its target and its number.

    All the time that binaries spend in the class is equally likely, and each measurement is off
    by a Gaussian error. So the true binary is a draw from the posterior.
    """
    names = list(template.errors)
    anything = Target(**template.target(dict.fromkeys(names, 0.0), dict.fromkeys(names, 1e30)))
    lines, _ = anything._segments(whole_histories(rows, binary))
    enters, leaves = anything.system.part_inside(lines)
    chances = (leaves - enters).clip(0) * (lines.duration if lines.duration.any() else 1)
    one = rng.choice(len(lines), 1, p=chances / chances.sum())
    line = lines[one]
    values = line.at(rng.uniform(enters[one], leaves[one])[None]).ravel()
    true = {name: float(values[anything.system.columns.index(name)]) for name in names}
    errors = template.errors_of(true)
    seen = {name: true[name] + errors[name] * rng.standard_normal() for name in names}
    return template.target(seen, errors), int(line.binary[0])


def effective_hits(sampler: Sampler) -> float:
    """Return how many equal hits the posterior so far is worth."""
    return effective_size(sampler.result().posterior_weights) if sampler.n_told else 0.0


def ranks_of(truth: np.ndarray, result) -> np.ndarray:
    """Return the share of the posterior that lies below each coordinate of the true point."""
    weights = result.posterior_weights
    return weights @ (result.points < truth) / weights.sum()
