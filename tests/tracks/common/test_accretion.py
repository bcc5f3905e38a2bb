import numpy as np
import pytest

from posydon_tracks.common.physics import accretion
from tests.environment import needs_posydon

DONOR = ("log_R", "log_L", "lg_wind_mdot", "surface_h1")


def posydon_binary(state, mass, donor, separation, eccentricity=0.0):
    from posydon.binary_evol.binarystar import BinaryStar
    from posydon.binary_evol.singlestar import SingleStar

    binary = BinaryStar(
        SingleStar(state=state, mass=mass),
        SingleStar(state="H-rich_Core_H_burning", **donor),
        separation=separation,
        eccentricity=eccentricity,
    )
    binary.star_1.state = state
    return binary


def posydon_capture(binary, rng):
    from posydon.utils.common_functions import bondi_hoyle

    return bondi_hoyle(binary, binary.star_1, binary.star_2, RNG=rng, scheme="Kudritzki+2000")


@needs_posydon
def test_circular_orbits_agree_with_posydon_row_by_row():
    from posydon.utils.common_functions import eddington_limit

    rng = np.random.default_rng(0)
    regimes = set()
    for _ in range(300):
        state, mass = ("NS", rng.uniform(1, 2.5)) if rng.random() < 0.5 else ("BH", 12.0)
        donor = {
            "mass": rng.uniform(1, 60),
            "log_R": rng.uniform(0, 2.5),
            "log_L": rng.uniform(2, 6),
            "lg_wind_mdot": rng.uniform(-9, -3),
            "surface_h1": rng.choice([0.0, 0.3, 0.7, np.nan]),
        }
        separation = 10 ** (donor["log_R"] + rng.uniform(0.3, 1))
        binary = posydon_binary(state, mass, donor, separation)
        limit = accretion.eddington_rate(state, mass, donor["surface_h1"])
        captured = accretion.wind_capture_rate(
            mass, donor["mass"], separation, 0.0, *(donor[name] for name in DONOR)
        )
        their_limit, their_efficiency = eddington_limit(binary)
        assert limit == pytest.approx(their_limit, rel=1e-12, abs=0)
        assert accretion.radiative_efficiency(state, mass) == pytest.approx(their_efficiency)
        theirs = posydon_capture(binary, rng)
        assert min(captured, limit) == pytest.approx(theirs, rel=1e-9, abs=1e-98)
        regimes.add("no disc" if captured == 0 else "capped" if captured > limit else "disc")
    assert len(regimes) == 3


@needs_posydon
@pytest.mark.parametrize("log_L", [3.5, 4.4])
def test_eccentric_capture_is_the_mean_of_posydons_random_phases(log_L):
    class EvenPhases:
        phases = iter((np.arange(400) + 0.5) / 400)

        def random(self, size):
            return np.array([next(self.phases)])

    donor = {"mass": 20.0, "log_R": 1.5, "log_L": log_L, "lg_wind_mdot": -8.0, "surface_h1": 0.7}
    binary, phases = posydon_binary("BH", 10.0, donor, 150.0, 0.6), EvenPhases()
    mean = np.mean([posydon_capture(binary, phases) for _ in range(400)])
    ours = accretion.wind_capture_rate(10.0, 20.0, 150.0, 0.6, *(donor[name] for name in DONOR))
    assert ours == pytest.approx(mean, rel=0.03, abs=0)


def test_efficiency_of_black_holes_without_spin_and_at_full_spin():
    efficiency = accretion.radiative_efficiency("BH", 10.0, [0.0, 1.0])
    assert efficiency == pytest.approx([1 - np.sqrt(8 / 9), 1 - np.sqrt(1 / 3)])


def test_white_dwarf_limit_follows_from_its_radius():
    grams_per_second = 4 * np.pi * 2.998e10 * 2.9e8 / 0.34
    expected = grams_per_second * 3.156e7 / 1.989e33
    assert accretion.eddington_rate("WD", 1.0, 0.7) == pytest.approx(expected, rel=1e-3)


def test_absent_winds_feed_nothing():
    rate = accretion.wind_capture_rate(10, 20, 100, [0, 0.3], 1.5, 5, [np.nan, -99], 0.1, False)
    assert (rate < 1e-98).all()
