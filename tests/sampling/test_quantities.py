"""What a target says that a hit is worth, and how that reaches the population file."""

import numpy as np
import pytest

from posydon_sampling import Targets, read_population
from posydon_tracks import InputError
from tests.sampling.populations import oneline_table, toy_config, write_population
from tests.sampling.test_targets import disrupted, low_mass_donor, merger


def worth(target, rows):
    return Targets(target).judge(rows).worth[0]


def detectability(rows):
    return rows["chirp_mass"] ** 2.5


def test_a_named_distribution_puts_a_merger_in_its_bin():
    assert np.flatnonzero(worth("DCO_masses", merger())).tolist() == [13]  # 21.2 Msun
    assert worth({"kind": "BBH_delays", "bins": [0, 1e8, 2e9]}, merger()).tolist() == [0, 1]
    assert not worth("BNS_masses", merger()).any()
    assert Targets("BBH_delays").names == ("BBH_delays",)


def test_a_hit_outside_the_bins_is_still_a_hit():
    verdict = Targets({"kind": "DCO_masses", "bins": [1, 2, 3]}).judge(merger())
    assert verdict.hits[0]
    assert not verdict.worth.any()


def test_a_function_is_taken_once_for_a_merger():
    chirp_mass = 600**0.6 / 50**0.2
    found = worth({"kind": "BBH", "worth": detectability}, merger())
    assert found == pytest.approx([chirp_mass**2.5])


def test_time_is_shared_among_the_bins_that_a_phase_passes_through():
    aim = {"kind": "XRB", "limits": "state == 'RLO2'", "worth": "time", "even_over": "S2_mass"}
    apart = worth(aim | {"bins": [0.5, 2**0.5, 3]}, low_mass_donor())
    # Half of the main interval each, and half of the one before it or after it.
    assert apart == pytest.approx([1e7, 1e7])
    above = worth(aim | {"bins": [0.5, 2**0.5], "cumulative": True}, low_mass_donor())
    assert above == pytest.approx([2e7, 1e7])
    assert not worth(aim, disrupted()).any()


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"kind": "DCO", "worth": "time"}, "takes no time"),
        ({"kind": "DCO", "worth": 3}, "worth is 'time', a column"),
        ({"kind": "DCO", "worth": lambda _: -1.0}, "not negative"),
        ({"kind": "DCO", "even_over": "chirp_mas"}, "chirp_mass"),
        ({"kind": "DCO", "even_over": "state"}, "is text"),
        ({"kind": "DCO", "even_over": "separation"}, "edges of its bins"),
        ({"kind": "DCO", "bins": [1, 2]}, "need a column"),
        ({"kind": "DCO_masses", "bins": 20}, "rising edges"),
        ({"kind": "DCO_masses", "bins": [3, 1]}, "rising edges"),
        ({"kind": "DCO_masses", "bins": [1, np.nan]}, "rising edges"),
        ({"kind": "XLF", "observed": {"CO_mass": (9, 1)}}, "worth their likelihood"),
        ("DCO_mass", "DCO_masses"),
    ],
)
def test_a_bad_quantity_is_refused(target, message):
    with pytest.raises(InputError, match=message):
        worth(target, merger())


def test_the_file_keeps_the_worth(tmp_path):
    config = toy_config(["DCO_masses", "XRB"])
    draws = config.new_sampler().ask(3)
    verdicts = [config.targets.judge(rows) for rows in (merger(), disrupted(), merger())]
    record = config.record(draws, verdicts, np.zeros(3, bool))
    (found,) = read_population(write_population(tmp_path / "a.h5", oneline_table(config, record)))
    table = found.result.target("DCO_masses").worth_table()
    assert table["worth"][13] == table["worth"].sum() == pytest.approx(2 / 3)
