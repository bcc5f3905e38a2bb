import pickle
import sys

import numpy as np
import pandas as pd
import pytest

from posydon_sampling.core.sampler import Sampler
from posydon_sampling.targets import Target, Targets
from posydon_tracks.common.errors import InputError

STAR = "H-rich_Core_H_burning"
COLUMNS = ["time", "state", "event", "S1_state", "S2_state", "S1_mass", "S2_mass", "orbital_period"]


def history(*rows, **columns):
    frame = pd.DataFrame(rows, columns=COLUMNS).assign(**columns)
    return {name: frame[name].to_numpy() for name in frame}


def swapped(rows):
    other = {"S1": "S2", "S2": "S1"}
    return {other.get(name[:2], name[:2]) + name[2:]: column for name, column in rows.items()}


def first(rows, n):
    return {name: column[:n] for name, column in rows.items()}


def merger(one="BH", other="BH", born=0.0):
    return history(
        (born, "detached", "ZAMS", STAR, STAR, 60.0, 50.0, 100.0),
        (born + 4e6, "detached", None, one, STAR, 30.0, 55.0, 120.0),
        (born + 5e6, "detached", None, one, other, 30.0, 20.0, 1.0),
        (born + 1e9, "contact", "CO_contact", one, other, 30.0, 20.0, 1e-6),
        (born + 1e9, "contact", "END", one, other, 30.0, 20.0, 1e-6),
    )


def low_mass_donor(**columns):
    return history(
        (0.0, "detached", "ZAMS", STAR, STAR, 12.0, 2.0, 900.0),
        (1e7, "RLO2", "oRLO2", "NS", STAR, 1.4, 2.0, 2.0),
        (2e7, "RLO2", None, "NS", STAR, 1.6, 1.0, 12.0),
        (3e7, "detached", None, "NS", "WD", 1.7, 0.3, 40.0),
        (1e10, "detached", "END", "NS", "WD", 1.7, 0.3, 40.0),
        **columns,
    )


def disrupted():
    return history(
        (0.0, "detached", "ZAMS", STAR, STAR, 12.0, 1.0, 900.0),
        (1e7, "disrupted", None, "NS", STAR, 1.4, 1.0, np.nan),
    )


KINDS = ["XRB", "LMXB", "HMXB", "DCO", "BBH", "BHNS", "BNS"]


@pytest.mark.parametrize("order", [dict, swapped])
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (merger(), {"XRB", "HMXB", "DCO", "BBH"}),
        (merger("BH", "NS"), {"XRB", "HMXB", "DCO", "BHNS"}),
        (merger("NS", "NS"), {"XRB", "HMXB", "DCO", "BNS"}),
        (merger("NS", "WD"), {"XRB", "HMXB"}),
        (merger("WD", "WD"), set()),
        (merger("BH", "massless_remnant"), {"XRB", "HMXB"}),
        (low_mass_donor(), {"XRB", "LMXB"}),
        (disrupted(), set()),
    ],
)
def test_kinds_in_both_star_orders(rows, expected, order):
    hits = Targets(KINDS).judge(order(rows)).hits
    assert set(np.array(KINDS)[hits]) == expected


def test_a_batch_is_judged_as_its_binaries_are():
    observed = {"kind": "XRB", "observed": {"orbital_period": (7, 0.1)}, "name": "seen"}
    late = {"limits": "delay_time > 5e9"}
    targets = Targets([*KINDS, observed, late, {"function": has_neutron_star, "name": "own"}])
    each = [merger(born=8e9), low_mass_donor(), disrupted(), merger("NS", "NS")]
    rows = {name: np.concatenate([one[name] for one in each]) for name in COLUMNS}
    binary = np.repeat([0, 1, 3, 4], [len(one["time"]) for one in each])
    together = targets.judge_many(rows, binary, 5)
    expected = [targets.judge(one) for one in each]
    expected.insert(2, targets.miss())
    for batch, singles in zip(together, zip(*expected, strict=True), strict=True):
        np.testing.assert_allclose(batch, singles)
    with pytest.raises(InputError, match="sorted by binary"):
        targets.judge_many(rows, binary[::-1], 5)


def test_white_dwarf_donors_count_only_on_request():
    assert not Target("LMXB", when="end")(low_mass_donor())
    assert Target("LMXB", when="end", white_dwarf_donors=True)(low_mass_donor())
    limits = "accretor_state == 'NS' and donor_state == 'WD'"
    assert Target(limits=limits, white_dwarf_donors=True)(low_mass_donor())


def test_an_unbound_pair_has_a_compact_object_but_no_accretor():
    assert Target(limits="CO_state == 'NS'")(disrupted())
    assert not Target(limits="accretor_state == 'NS'")(disrupted())


def test_at_the_end_a_compact_pair_is_one_that_still_orbits():
    assert not Target("BBH", when="end")(merger())
    assert Target("BBH", when="end")(first(merger(), 3))
    assert not Target("BBH")(first(merger(), 3))


def test_be_star_needs_fast_rotation():
    def spinning(rate):
        return merger() | {f"S{i}_surf_avg_omega_div_omega_crit": np.full(5, rate) for i in (1, 2)}

    assert Target("BeXRB")(spinning(0.8))
    assert not Target("BeXRB")(spinning(0.6))


def test_a_burst_is_the_birth_of_a_hole_with_a_radiating_disc():
    def with_discs(one, other):
        return merger() | {
            "S1_m_disk_radiated": np.full(5, one),
            "S2_m_disk_radiated": np.full(5, other),
        }

    assert not Target("GRB")(with_discs(0.0, np.nan))
    assert Target("GRB", limits="time == 5e6")(with_discs(0.0, 0.1))
    assert not Target("GRB", limits="time > 5e6")(with_discs(0.1, 0.1))


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ("21.2 < chirp_mass < 21.3", True),
        ("total_mass == 50", True),
        ("total_mass > 50", False),
        ("50 <= total_mass", True),
        ("0.67 > mass_ratio > 0.66", True),
        ("delay_time == 1e9", True),
        ("inspiral_time == 995_000_000", True),
        ("heavier_mass == 30", True),
        ("lighter_mass > 20", False),
        ("lighter_state in ('NS', 'WD')", False),
        ("S1_state != 'NS'", True),
    ],
)
def test_limits_on_the_merger_row(limit, expected):
    assert Target("BBH", limits=limit)(merger(born=2e9)) is expected


def test_all_limits_hold_on_the_same_row():
    rows = pd.DataFrame(low_mass_donor())
    assert Target(limits="S2_mass > 1.5")(rows)
    assert Target(limits="10 < orbital_period < 20")(rows)
    assert not Target(limits=["S2_mass > 1.5", "10 < orbital_period < 20"])(rows)


def test_a_frame_with_missing_text_as_posydon_makes_it():
    frame = pd.DataFrame(merger()).astype({"event": "string"})
    assert Target("DCO")(frame)
    assert Target("DCO")(frame.astype({"event": object}))
    with pytest.raises(InputError, match="no columns"):
        Target("DCO")(frame[[]])


def test_closeness_grows_towards_a_limit():
    scores = [
        Targets({"kind": "BBH", "limits": f"total_mass > {mass}"}).judge(merger()).closeness[0]
        for mass in (200, 60, 51, 40)
    ]
    assert scores == sorted(set(scores))
    assert scores[-1] == 0
    assert Targets("BBH").judge(disrupted()).closeness[0] == -np.inf


def observed(kind="XRB", **measured):
    return Targets({"kind": kind, "observed": measured})


def test_a_track_that_crosses_the_box_between_rows_counts_for_its_time_there():
    verdict = observed(orbital_period=(7.0, 0.01)).judge(low_mass_donor())
    years_per_day = 1e7 / 10
    assert verdict.hits[0]
    expected = years_per_day * 0.01 * np.sqrt(2 * np.pi) * 0.9973
    assert verdict.likelihood[0] == pytest.approx(expected, rel=1e-4)


def test_a_crossing_needs_all_values_at_the_same_moment():
    assert observed(orbital_period=(7, 0.01), donor_mass=(1.5, 0.01)).judge(low_mass_donor()).hits
    near, far = (
        observed(orbital_period=(7, 0.01), donor_mass=(mass, 0.01)).judge(low_mass_donor())
        for mass in (1.6, 1.9)
    )
    assert far.closeness < near.closeness < 0
    assert near.likelihood == 0


def test_a_crossing_counts_once_the_donor_is_light_enough():
    assert observed("LMXB", orbital_period=(10, 0.01)).judge(low_mass_donor()).hits
    assert not observed("LMXB", orbital_period=(4, 0.01)).judge(low_mass_donor()).hits


def test_nothing_is_interpolated_across_a_collapse_or_a_rate_that_is_off():
    assert not observed(None, S1_mass=(6, 0.1)).judge(low_mass_donor()).hits
    rows = low_mass_donor(lg_mtransfer_rate=[-99, -99, -8, -99, -99.0])
    assert not observed(lg_mtransfer_rate=(-12, 0.1)).judge(rows).hits


def test_a_merger_has_the_likelihood_of_its_row_with_unequal_errors():
    verdict = observed("BBH", heavier_mass=(32, 2, 9), lighter_mass=(18, 9, 1)).judge(merger())
    assert verdict.likelihood[0] == pytest.approx(np.exp(-(1 + 4) / 2))


def test_the_sampler_tightens_towards_a_box_that_plain_draws_would_miss():
    targets = observed(CO_mass=(20, 0.02), donor_mass=(10, 0.02), orbital_period=(5.6, 0.002))
    sampler = Sampler(3, 10_000, seed=1)
    while not sampler.done:
        draws = sampler.ask()
        n = len(draws)
        hole, donor, period = np.repeat(draws.points * 30, 2, axis=0).T
        rows = {
            "time": np.tile([0, 1e6], n),
            "state": np.full(2 * n, "detached"),
            "S1_state": np.full(2 * n, "BH"),
            "S2_state": np.full(2 * n, STAR),
            "S1_mass": hole,
            "S2_mass": donor,
            "orbital_period": period + np.tile([0, 0.3], n),
        }
        verdict = targets.judge_many(rows, np.repeat(np.arange(n), 2), n)
        sampler.tell(draws, verdict.hits, None, verdict.closeness, verdict.likelihood)
    result = sampler.result()
    assert result.n_hits > 100
    assert result.rate == pytest.approx(0.12 * 0.12 * 0.312 / 30**3, rel=0.3)


def has_neutron_star(rows):
    return (rows["S1_state"] == "NS").any()


def is_disrupted(rows):
    return rows["state"][-1] == "disrupted"


def test_a_function_is_imported_from_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "my_wide.py").write_text(
        "def is_wide(rows):\n    return rows['orbital_period'] > 110\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    target = pickle.loads(pickle.dumps(Target("XRB", function="my_wide:is_wide")))
    assert target(merger())
    assert not target(low_mass_donor())


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda rows: None, "must return one boolean"), (lambda rows: rows["mas"], "'mas'")],
)
def test_a_broken_function_is_an_error_and_not_a_miss(function, message):
    with pytest.raises(InputError, match=message):
        Target(function=function)(merger())


def test_which_binaries_are_lost():
    assert Targets(KINDS).is_lost(disrupted())
    assert Targets("DCO").is_lost(low_mass_donor())
    assert not Targets("DCO").is_lost(first(low_mass_donor(), 1))
    assert not Targets(["DCO", "LMXB"]).is_lost(low_mass_donor())  # a hit already
    assert not Targets("GRB").is_lost(disrupted())
    assert not Targets({"limits": "S2_mass > 100"}).is_lost(disrupted())


@pytest.mark.parametrize("order", [dict, swapped])
@pytest.mark.parametrize(
    ("born", "now", "lost"),
    [
        (3.0, ("NS", STAR, 1.4, 3.0), True),
        (3.0, ("stripped_He_Core_He_burning", STAR, 2.0, 3.0), True),
        (3.0, ("stripped_He_Core_He_burning", STAR, 4.0, 3.0), False),  # can still accrete
        (3.0, ("NS", STAR, 1.4, 7.0), False),
        (9.0, ("NS", STAR, 1.4, 3.0), False),  # has the core of a heavier star
        (3.0, ("NS", "stripped_He_Core_He_burning", 1.4, 3.0), False),
    ],
)
def test_a_star_that_stays_too_light_to_collapse_rules_out_a_merger(born, now, lost, order):
    rows = history(
        (0.0, "detached", "ZAMS", STAR, STAR, 12.0, born, 900.0), (1e7, "detached", None, *now, 2.0)
    )
    assert Targets("DCO").is_lost(order(rows)) == lost


def test_a_function_prunes_nothing_unless_it_says_how():
    target = {"kind": "DCO", "function": has_neutron_star}
    assert not Targets(target).is_lost(disrupted())
    assert Targets(target | {"prune": is_disrupted}).is_lost(disrupted())


@pytest.mark.parametrize(
    ("specification", "message"),
    [
        ("lmxb", "Did you mean 'LMXB'"),
        ({"kind": "BBH", "limit": []}, "Did you mean 'limits'"),
        ({"limits": "chrip_mass > 3"}, "Did you mean 'chirp_mass'"),
        ({"limits": "CO_state == 'bh'"}, "Did you mean 'BH'"),
        ({"observed": {"period": (1, 1)}}, "Unknown column"),
        ({"observed": {"S1_mass": (1, 0)}}, "positive errors"),
        ({"observed": {"S1_mass": 5}}, "positive errors"),
        ({"observed": ["S1_mass"]}, "observed must be"),
        ({"limits": "S1_mass > print(1)"}, "not part of the language"),
        ({"limits": "S1_mass.__class__ > 1"}, "not part of the language"),
        ({"limits": "abs(S1_mass, S2_mass) > 1"}, "not part of the language"),
        ({"limits": "S1_mass > 1 > 0"}, "names no column"),
        ({"limits": "S1_mass + 1"}, "True or False"),
        ({"limits": "S1_mass == '1'"}, "numbers with numbers"),
        ({"limits": "state > 1"}, "numbers with numbers"),
        ({"limits": {"S1_mass": 1}}, "Cannot read the condition"),
        ({"limits": len}, "A limit is text"),
        ({"kind": "LMXB", "limits": "donor_mass > 2"}, "No binary can meet"),
        ({"kind": "XRB", "when": "today"}, "ever, end"),
        ({"kind": "GRB", "when": "end"}, "lasts an instant"),
        ({"function": "no_such_module:f"}, "Cannot import"),
        ({"function": "math:pi"}, "not a function"),
        ({"kind": "XRB", "name": "my target"}, "underscores"),
        (["DCO", "DCO"], "Two targets"),
        ([], "1 to 32"),
        ({}, "needs a kind"),
        (None, "A target is a name"),
    ],
)
def test_a_bad_target_is_refused_when_built(specification, message):
    with pytest.raises(InputError, match=message):
        Targets(specification)


def test_the_history_of_several_binaries_is_not_judged_as_one():
    history = pd.DataFrame({"S1_mass": [30.0, 5.0]}, pd.Index([0, 1], name="binary_index"))
    target = Target(limits="S1_mass > 10", when="end")
    with pytest.raises(InputError, match="several binaries"):
        target(history)
    assert list(history.groupby(level=0).apply(target)) == [True, False]


@pytest.mark.parametrize("merger_time", [0.02, np.nan])
@pytest.mark.parametrize("limit", ["delay_time < 1e8", "inspiral_time < 1e8", "time < 1e8"])
def test_a_wrong_time_passes_no_limit_on_time(merger_time, limit):
    rows = {
        "time": np.array([0, 8e6, merger_time]),
        "event": np.array(["ZAMS", None, "CO_contact"]),
        **{f"S{star}_state": np.array(["BH"] * 3) for star in "12"},
    }
    with pytest.raises(InputError, match="from a time of 8000000 to"):
        Target("BBH", limits=limit)(rows)
    assert Target("BBH")(rows)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"kind": "BBH", "limits": "CO_mass > 20"}, "heavier_"),
        ({"kind": "GRB", "limits": "CO_spin > 0.5"}, "heavier_"),
    ],
)
def test_a_role_that_the_binaries_meant_do_not_have_is_refused(target, message):
    with pytest.raises(InputError, match=message):
        Target(**target)


def test_a_column_like_no_other_gets_a_short_message():
    with pytest.raises(InputError, match=r"chirp_mass.*heavier_") as error:
        Target(limits="xyzzy > 1")
    assert len(str(error.value)) < 300
