"""Roles, X-rays and the values that a binary has once, on hand-made histories."""

import numpy as np
import pandas as pd
import pytest

from posydon_sampling import Target, Targets
from posydon_tracks import InputError, TimeSeries, XrayModel, xray_luminosity
from posydon_tracks.analysis import chunks
from posydon_tracks.analysis.conditions import parse
from posydon_tracks.analysis.crossings import split
from posydon_tracks.analysis.intervals import Intervals
from tests.tracks.histories import END, detached, history, overflow, until_black_hole

IN_GRID = {"step_names": "step_HMS_HMS"}
TILTS = {f"S{k}_spin_orbit_tilt_first_SN": 0.2 for k in "12"}
TILTS |= {f"S{k}_spin_orbit_tilt_second_SN": 0.5 for k in "12"}
DISRUPTED = {"step_names": "step_disrupted", "state": "disrupted", "orbital_period": np.nan}


def years(frame, *conditions):
    return TimeSeries(frame).time_spent(*conditions)["duration"].sum()


def test_of_two_living_stars_the_one_that_overflows_is_the_donor():
    def phase(state, times, **more):
        return [
            IN_GRID | {"state": state, "time": t, "lg_mtransfer_rate": -6, **more} for t in times
        ]

    frame = history(
        IN_GRID | {"S2_mass": 10.0},
        IN_GRID | {"time": 1e6},
        *phase("RLO1", [1e6, 3e6]),
        *phase("contact", [3e6, 7e6], S2_log_R=0.95),
        *phase("RLO2", [7e6, 15e6]),
    )
    # The lobe of star 2 is 0.14 dex the smaller, so in contact it is the one that overfills more.
    assert years(frame, "donor_mass > accretor_mass") == pytest.approx(2e6)
    assert years(frame, "donor_mass < accretor_mass") == pytest.approx(12e6)
    assert years(frame, "donor_mass.isna()") == pytest.approx(1e6)
    assert years(frame, "accretor_state in ['NS', 'BH']") == 0
    assert Target(limits=["donor_mass == 10", "state == 'contact'"])(frame)
    assert not Target(limits="donor_mass > 20")(frame)


@pytest.mark.parametrize("as_text", [True, False])
def test_a_window_between_the_onset_of_overflow_and_a_crossing_is_found(as_text):
    start = IN_GRID | {"lg_mtransfer_rate": -10.51}
    end = {"state": "RLO1", "time": 1e6, "lg_mtransfer_rate": -9.51, "S1_mass": 10.0}
    frame = history(start, end, {"time": 2e6})
    condition = "donor_mass > 14.8" if as_text else lambda rows: rows["donor_mass"] > 14.8
    assert years(frame, condition) == pytest.approx(1e4)


def test_a_grid_phase_without_rows_has_no_known_donor_but_surely_no_compact_accretor():
    frame = history(*until_black_hole()[1:], *overflow([1e6, 2e6, 3e6], [-8] * 3))
    frame.iloc[1, frame.columns.get_loc("step_names")] = "step_HMS_HMS"
    assert years(frame, "accretor_state == 'BH' and donor_mass > 8") == pytest.approx(2e6)
    assert years(frame, "S2_state in ['NS', 'BH'] and gw_frequency > 1e-4") == 0
    assert years(frame, "luminosity > 1e36") == pytest.approx(2e6)
    assert years(frame.assign(**TILTS), "chi_eff > -1") == 0
    with pytest.raises(InputError, match="step_HMS_HMS wrote only the end"):
        years(frame, "donor_mass > 8")


def test_the_donor_of_an_unbound_pair_is_refused_in_a_function_too():
    frame = history(*until_black_hole(), DISRUPTED | {"time": 2e6})

    def runaway(role):
        return lambda rows: (rows["state"] == "disrupted") & (rows[f"{role}_mass"] > 8)

    for function in (runaway("donor"), lambda rows: runaway("donor")(rows).any()):
        with pytest.raises(InputError, match="CO_companion_"):
            Target(function=function)(frame)
    assert Target(function=runaway("CO_companion"))(frame)
    assert Target(function=lambda rows: rows["donor_mass"] > 8)(frame)
    assert not Target(function=lambda rows: rows["donor_mass"] > 8, when="end")(frame)


def test_the_luminosity_is_the_default_models_in_every_reader():
    frame = history(*until_black_hole(), *overflow([1e6, 2e6, 5e6], [-11, -9, -5]))
    model = XrayModel()
    above = years(frame, lambda rows: model.luminosity(rows) > 1e38)
    assert 0 < above < 3e6
    assert years(frame, "luminosity > 1e38") == pytest.approx(above)
    assert years(frame, "luminosity == 0") == pytest.approx(1e6, rel=1e-6)
    peak = xray_luminosity(frame)["luminosity"].max()
    assert Target(limits=[f"luminosity >= {peak}", "mode == 'RLO'", "visibility < 1"])(frame)
    assert not Target(limits=f"luminosity > {peak}")(frame)


def test_each_star_is_the_star_in_turn():
    frame = history(*until_black_hole(), *detached([2e6, 3e6, 4e6])).assign(
        S1_SN_type="CCSN", S2_SN_type=None
    )
    (chunk,) = chunks.read_chunks(frame)
    intervals = Intervals(chunk)
    for star, condition, expected in [
        (1, "star_state == 'BH'", 3e6),
        (2, "star_state == 'BH'", 0),
        (2, "companion_state == 'BH' and star_mass_function < 2", 3e6),
        (1, "SN_type == 'CCSN'", 4e6),
        (2, "SN_type == 'CCSN'", 0),
    ]:
        pieces, holds = split(intervals.for_star(star), parse([condition]))
        found = (pieces.end - pieces.start) * intervals.duration[pieces.which]
        assert found[holds].sum() == pytest.approx(expected)
    for word, message in [("star_mass", "each star in turn"), ("mass_function", "Say which")]:
        with pytest.raises(InputError, match=message):
            years(frame, f"{word} > 1")


def test_the_tilt_is_that_after_the_latest_supernova():
    second = {"step_names": "step_SN", "S2_state": "BH", "S2_mass": 5.0, "S1_spin": 0.6}
    frame = history(*until_black_hole(), *detached([2e6, 2.5e6, 3e6]), second, END)
    frame = frame.assign(**TILTS)
    words = ["S1_spin_orbit_tilt", "chi_eff", "chi_p"]
    found = [TimeSeries(frame).at_age(age, words)[words].iloc[0] for age in (5e5, 2e6, 3e6)]
    expected = (
        [0, np.nan, np.nan],
        [0.2, np.nan, np.nan],
        [0.5, 0.4 * np.cos(0.5), 0.6 * np.sin(0.5)],
    )
    np.testing.assert_allclose(np.array(found, dtype=float), expected)


@pytest.mark.parametrize("layout", ["table", "fixed"])
def test_oneline_is_matched_to_the_history_by_index(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 12)
    lives = [history(*until_black_hole(k * 1e6), END, index=k) for k in range(1, 8)]
    types = ["CCSN", "ECSN", np.nan, "PPISN", "CCSN", "ECSN", "WD"]
    oneline = pd.DataFrame({"S1_SN_type": types, "S2_SN_type": "CCSN"}, index=range(1, 8))
    oneline = oneline.assign(S1_f_fb=oneline.index / 10).iloc[[3, 0, 6, 2, 5, 1, 4]]
    pd.concat(lives).to_hdf(path := tmp_path / "population.h5", key="history", format="table")
    oneline.to_hdf(path, key="oneline", format=layout)

    assert years(path, "S1_SN_type == 'ECSN'") == pytest.approx(8e6)
    assert years(path, "S1_SN_type == S2_SN_type") == pytest.approx(6e6)
    assert years(path, "S1_SN_type.isna()") == pytest.approx(3e6)
    found = TimeSeries(path, binaries=[2, 4, 7]).at_age(1e8, ["CO_SN_type", "S1_f_fb"])
    assert found["CO_SN_type"].tolist() == ["ECSN", "PPISN", "WD"]
    assert found["S1_f_fb"].tolist() == [0.2, 0.4, 0.7]
    with pytest.raises(InputError, match=r"'f_fb' to scalar_names in \[SingleStar_2_output\]"):
        years(path, "S2_f_fb > 0")
    with pytest.raises(InputError, match=r"scalar_names in \[BinaryStar_output\]"):
        years(path, "channel == 'ZAMS_CC1_END'")
    with pytest.raises(InputError, match="Unknown value of S1_SN_type"):
        years(path, "S1_SN_type == 'Ia'")


def test_a_binary_is_not_given_up_while_a_later_supernova_can_make_it_a_hit():
    merged = {"state": "merged", "S1_state": "massless_remnant", "time": 3e6}
    xrb = history(*until_black_hole(), *overflow([1e6, 2e6], [-8, -8]), merged)
    never = history(until_black_hole()[0], merged)
    target = Targets({"kind": "XRB", "limits": "donor_SN_type == 'ECSN'"})
    so_far = {"S1_SN_type": "CCSN", "S2_SN_type": None}
    assert not target.is_lost(xrb.assign(**so_far))
    assert target.judge(xrb.assign(**so_far | {"S2_SN_type": "ECSN"})).hits.all()
    assert target.is_lost(never.assign(**so_far))
    assert Targets({"kind": "XRB", "limits": "donor_mass < 1"}).is_lost(xrb)
