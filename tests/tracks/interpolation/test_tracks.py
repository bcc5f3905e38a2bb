import numpy as np
import pytest

from posydon_tracks import InputError, TrackInterpolator, Tracks
from posydon_tracks.commands.demo import DATA
from posydon_tracks.common.physics.columns import BASIC_COLUMNS, OFF
from posydon_tracks.interpolation.tracks.between_rows import mass_moved, time_above, transfer_totals
from posydon_tracks.interpolation.tracks.constrain import constrain
from posydon_tracks.interpolation.tracks.measures import pointwise_errors, track_errors

COLUMNS = ("time", "S1_mass", "lg_mtransfer_rate")
ROWS = [(0, 10, OFF), (10, 10, -8), (20, 6, -6), (30, 6, OFF), (0, 5, OFF), (4, 3, OFF)]
TWO = Tracks.from_rows(COLUMNS, ROWS, [0, 4, 6], ["stable_MT", "no_MT"])


@pytest.mark.parametrize("key", [1, -1, [1], slice(1, None), np.array([False, True])])
def test_indexing_keeps_the_binary_index(key):
    assert list(TWO[key].to_frame().index) == [1, 1]
    assert list(TWO[key]["S1_mass"]) == [5, 3] and list(TWO[key].classes) == ["no_MT"]


def test_between_rows_values_are_linear_and_a_rate_needs_both_rows_on():
    found = TWO[0].at([15, 5, 10, 25, 30, 31]).values[:, 1:]
    expected = [(8, -7), (10, OFF), (10, -8), (6, OFF), (6, OFF), (np.nan, np.nan)]
    np.testing.assert_array_equal(found, expected)
    assert list(TWO.at([[15], [2]])["S1_mass"]) == [8, 4]


@pytest.mark.parametrize("ages", [-1, np.nan, [], "old", np.ones((3, 2))])
def test_bad_ages_are_refused(ages):
    with pytest.raises(InputError, match=r"[aA]ges"):
        TWO.at(ages)


def test_integrals_follow_the_interpolation():
    ages = np.linspace(0.0005, 29.9995, 30_000)
    rate = TWO[0].at(ages)["lg_mtransfer_rate"]
    assert mass_moved(10.0, -8.0, -6.0) == pytest.approx((10**rate).sum() / 1000, rel=1e-6)
    assert time_above(10.0, -8.0, -6.0, -6.5) == pytest.approx((rate > -6.5).sum() / 1000)


def test_thinning_keeps_episodes_and_the_time_spent_at_each_rate():
    model = TrackInterpolator.fit(DATA / "grid.h5")
    whole = model.predict(np.linspace(11, 21, 60), 9.8, np.geomspace(4, 2000, 60))
    thin = whole.thin()
    assert np.median(thin.lengths) <= 40 < np.median(whole.lengths)
    for before, after in zip(whole, thin, strict=True):
        switches = np.flatnonzero(np.diff(before["lg_mtransfer_rate"] > OFF))
        assert set(before["time"][[0, -1, *switches, *(switches + 1)]]) <= set(after["time"])
        again = after.at(before["time"])
        assert np.abs(again["S1_log_R"] - before["S1_log_R"]).max() <= 0.05

    def spent_above(tracks, level):
        steps, rate = np.diff(tracks["time"]), tracks["lg_mtransfer_rate"]
        return sum(map(time_above, steps.clip(0), rate[:-1], rate[1:], [level] * len(steps)))

    for level in (-9.0, -7.0, -6.0, -5.0, -4.0):
        assert spent_above(thin, level) == pytest.approx(spent_above(whole, level), rel=0.05)
    assert len(whole.thin(0).values) == len(whole.values)
    with pytest.raises(InputError, match="tolerance"):
        whole.thin(-1)


def test_thinning_keeps_changes_of_burning_stage():
    ages = np.arange(101.0)
    tracks = Tracks.from_rows(("time", "S2_center_h1"), np.c_[ages, 0.705 - ages / 100], [0, 101])
    assert list(tracks.thin(10.0)["time"]) == [0, 69, 70, 100]


def test_a_stretched_episode_gets_its_rate_back_in_balance():
    before = np.array(
        [[0, 10, 5, 3, -4, 0], [1e4, 9, 6, 3, -4, 0], [2e4, 9, 6.5, 3, OFF, 0]], float
    )
    after = before * [2, 1, 1, 1, 1, 1]
    constrain(after, np.array([0, 3]), BASIC_COLUMNS, reference=before)
    assert transfer_totals(after[:, 0].copy(), after[:, 4].copy())[1] == pytest.approx(1)
    assert list(after[:, 2]) == [5, 6, 6]


def drop_at(age, depth=5.0, name="stable_MT"):
    rows = [(0, 10, OFF), (age, 10, -6), (age + 1, 10 - depth, -6), (100, 10 - depth, OFF)]
    return Tracks.from_rows(COLUMNS, rows, [0, 4], [name])


def test_the_error_measures_have_their_defined_values():
    errors = track_errors(drop_at(52), drop_at(50)).iloc[0]
    assert errors["area_S1_mass"] == pytest.approx(10 / 752.5)
    assert errors["drop_offset"] == pytest.approx(0.02)
    assert errors["overflow_time"] == errors["transferred_mass"] == 0
    pointwise = pointwise_errors(drop_at(52), drop_at(50))
    assert list(pointwise["S1_mass"]) == [0, 0, 1, 0]
    assert list(pointwise["lg_mtransfer_rate"].notna()) == [False, True, True, False]

    def line(log_l):
        return Tracks.from_rows(
            ("time", "S1_log_Teff", "S1_log_L"), [(0, 4, log_l), (1, 5, log_l)], [0, 2]
        )

    assert track_errors(line(3.1), line(3.0))["hr_distance"][0] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("guess", "error_type"),
    [
        (drop_at(50), ""),
        (drop_at(52), "A"),
        (drop_at(52, name="no_MT"), "B"),
        (drop_at(50, 2), "C"),
    ],
)
def test_high_errors_are_told_apart(guess, error_type):
    assert track_errors(guess, drop_at(50))["error_type"][0] == error_type
