import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from posydon_tracks.common.physics.columns import MASS_1, MASS_2, ON_ABOVE, PERIOD, RATE, TIME
from posydon_tracks.interpolation.tracks.between_rows import transfer_totals
from posydon_tracks.interpolation.tracks.constrain import constrain
from posydon_tracks.interpolation.tracks.cut import age_of_crossing, cut_at, strictly_inside
from posydon_tracks.interpolation.tracks.pin import pin, start_at

COLUMNS = (
    *("time", "S1_mass", "S2_mass", "orbital_period", "lg_mtransfer_rate", "separation"),
    *("S1_log_R", "S1_he_core_mass", "S1_center_h1", "S1_lg_mdot", "t_sync_rad_1"),
)


def transferring_track():
    """A wind, then 4 Msun transferred in 1e5 yr of which half arrives, then a wind again."""
    track = np.array(
        [
            [0.0, 10.0, 5.0, 20.0, -99, 0, 0.6, 0.0, 0.7, -8.0, 1e9],
            [1e7, 9.9, 5.0, 20.2, -99, 0, 1.4, 2.0, 0.0, -8.0, 1e6],
            [1e7 + 1, 9.9, 5.0, 20.2, np.log10(4e-5), 0, 1.4, 2.0, 0.0, np.log10(4e-5), 1e6],
            [1.01e7, 5.9, 7.0, 30.0, np.log10(4e-5), 0, 1.5, 2.5, 0.0, np.log10(4e-5), 1e5],
            [1.01e7 + 1, 5.9, 7.0, 30.0, -99, 0, 1.5, 2.5, 0.0, -7.0, 1e5],
            [1.2e7, 5.7, 7.0, 31.0, -99, 0, 0.1, 3.0, 0.0, -7.0, 1e12],
        ]
    )
    constrain(track, np.array([0, len(track)]), COLUMNS)
    return track


def column(track, name):
    return track[:, COLUMNS.index(name)]


def test_a_track_pinned_to_its_own_end_is_unchanged():
    track = transferring_track()
    pinned, unphysical = pin(track, COLUMNS, track[-1])
    np.testing.assert_allclose(pinned, track, rtol=1e-12)
    assert not unphysical


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.floats(0.4, 2.0), min_size=len(COLUMNS), max_size=len(COLUMNS)), st.booleans())
def test_pinning_keeps_the_start_and_physics_and_reaches_any_physical_end(factors, compact):
    track = transferring_track()
    end = track[-1] * factors
    pinned, unphysical = pin(track, COLUMNS, end, compact)

    np.testing.assert_allclose(pinned[0], track[0], rtol=1e-12)
    assert np.all(np.diff(pinned[:, TIME]) > 0)
    assert np.all(np.diff(pinned[:, MASS_1] + pinned[:, MASS_2]) <= 0)
    assert np.all(column(pinned, "S1_he_core_mass") <= pinned[:, MASS_1])
    assert np.all(column(pinned, "t_sync_rad_1") > 0)
    assert np.array_equal(pinned[:, RATE] > ON_ABOVE, track[:, RATE] > ON_ABOVE)
    assert not compact or np.all(np.diff(pinned[:, MASS_2]) >= -1e-12)
    np.testing.assert_allclose(pinned[-1, [TIME, PERIOD]], end[[TIME, PERIOD]])
    expected = end[MASS_1] + end[MASS_2] > 15 * (1 + 1e-9) or (compact and end[MASS_2] < 5 - 5e-9)
    assert unphysical == expected
    if not unphysical:
        np.testing.assert_allclose(pinned[-1, MASS_1 : MASS_2 + 1], end[MASS_1 : MASS_2 + 1])


def test_the_rate_moves_the_mass_that_the_pinned_donor_loses():
    track = transferring_track()
    end = track[-1].copy()
    end[[TIME, MASS_1]] = 3 * end[TIME], 4.0
    pinned, _ = pin(track, COLUMNS, end)
    moved = transfer_totals(pinned[:, TIME].copy(), pinned[:, RATE].copy())[1]
    assert moved == pytest.approx(pinned[2, MASS_1] - pinned[3, MASS_1], rel=1e-3)
    np.testing.assert_allclose(column(pinned, "S1_lg_mdot")[2:4], pinned[2:4, RATE])


def test_an_end_that_gains_mass_leaves_the_masses_alone():
    track = transferring_track()
    end = track[-1].copy()
    end[MASS_2] = 12.0
    pinned, unphysical = pin(track, COLUMNS, end)
    assert unphysical
    np.testing.assert_array_equal(pinned[:, MASS_1 : MASS_2 + 1], track[:, MASS_1 : MASS_2 + 1])


def test_a_borrowed_track_starts_at_the_binarys_own_values():
    started = start_at(transferring_track(), COLUMNS, (11.0, 4.5, 25.0))
    assert started[0, : PERIOD + 1].tolist() == [0.0, 11.0, 4.5, 25.0]
    assert started[-1, MASS_1] == pytest.approx(5.7 * 1.1)


def test_a_compact_accretor_never_falls_below_its_first_mass():
    track = transferring_track()
    track[1:, MASS_2] = 4.999
    started = start_at(track, COLUMNS, track[0, MASS_1 : PERIOD + 1], compact_accretor=True)
    assert np.all(started[:, MASS_2] == 5)


@pytest.mark.parametrize(
    ("level", "interpolate", "age"),
    [
        (3, True, 5.0),
        (3, False, 0.0),
        (4, False, 10.0),
        (1, True, 17.5),
        (2, True, 0),
        (9, 1, None),
    ],
)
def test_the_first_crossing_is_found_from_either_side(level, interpolate, age):
    ages, values = np.array([0.0, 10.0, 20.0]), np.array([2.0, 4.0, 0.0])
    assert age_of_crossing(ages, values, level, interpolate) == age


def test_a_cut_ends_on_the_interpolated_row():
    cut = cut_at(transferring_track(), COLUMNS, 5e6)
    assert cut[:, TIME].tolist() == [0, 5e6]
    assert cut[-1, MASS_1] == pytest.approx(9.95)
    assert cut[-1, RATE] == -99


@pytest.mark.parametrize("duration", [0.0, 1e-4, 1e-3, 1.0, 1.2e7])
def test_rows_stay_apart_when_added_to_the_age_of_the_universe(duration):
    track = transferring_track()
    pinned, _ = pin(track, COLUMNS, np.append(duration or 1.0, track[-1, 1:]))
    times = 1.38e10 + np.array([0, *strictly_inside(pinned, duration)[:, TIME], duration])
    assert np.all(np.diff(times) > 0) or duration == 0
