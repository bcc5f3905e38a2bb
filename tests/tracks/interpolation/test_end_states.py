"""Classes near physical borders, and the final values that go with a track."""

import h5py
import numpy as np
import pytest

from benchmarks.grid_files import Run, write_grid
from benchmarks.toy_grid import random_binaries, toy_run, toy_runs
from posydon_tracks import TrackInterpolator, validate
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.accretion import roche_lobe_fraction
from posydon_tracks.common.physics.constants import period_from_separation
from posydon_tracks.plots import plot_classes
from tests.environment import STANDIN, needs_data
from tests.tracks.toy import grid_of

REMNANT = "S1_SN_MODEL_v2_01_"


def period_for(m1, m2, lobe):
    return period_from_separation(m1 + m2, lobe / roche_lobe_fraction(m1, m2))


def swelling_run(m1, m2, period):
    """A star that grows from m1**0.7 Rsun to a hundred times that, or until it fills its lobe."""
    room = np.log10((period / period_for(m1, m2, m1**0.7)) ** (2 / 3))
    if room < 0:
        return Run((m1, m2, period), "initial_MT", {})
    phase = np.linspace(0, min(room / 2, 1), 8)
    rows = {"time": 1e7 * phase, "S1_log_R": 0.7 * np.log10(m1) + 2 * phase}
    rows |= {
        "S1_mass": m1 + 0 * phase,
        "S2_mass": m2 + 0 * phase,
        "orbital_period": period + 0 * phase,
    }
    rows["lg_mtransfer_rate"] = np.append(np.full(7, -99), -1 if room < 2 else -99)
    return Run((m1, m2, period), "unstable_MT" if room < 2 else "no_MT", rows)


def test_the_borders_of_overflow_are_placed_well_inside_a_cell():
    axes = np.geomspace(8, 40, 5), (0.3, 0.6, 0.9), np.geomspace(0.2, 8000, 9)  # 0.58 dex in P
    runs = [swelling_run(m, q * m, p) for m in axes[0] for q in axes[1] for p in axes[2]]
    model, rng = TrackInterpolator.fit(grid_of(runs)), np.random.default_rng(0)
    m1 = rng.uniform(8, 40, 50)
    m2 = m1 * rng.uniform(0.3, 0.9, 50)
    for radii, expected in [
        (0.95, "initial_MT"),
        (1.05, "unstable_MT"),
        (95, "unstable_MT"),
        (105, "no_MT"),
    ]:
        assert set(model.predict(m1, m2, period_for(m1, m2, radii * m1**0.7)).classes) == {expected}


@pytest.mark.parametrize("blur", [0, 1e-5, 1e-3])
def test_one_accretor_mass_that_a_wind_has_blurred_is_still_one_mass(blur):
    rng = np.random.default_rng(0)
    nodes = [(m, 1.4 + blur * (1 + rng.random()), p) for m in (9, 11, 13) for p in (20, 40, 80)]
    tracks = TrackInterpolator.fit(grid_of([toy_run(*x) for x in nodes])).predict(10, 1.4, 30)
    assert (tracks.classes[0], tracks.outside_grid[0]) == ("unstable_MT", False)
    assert tracks["time"][-1] == pytest.approx(toy_run(10, 1.4, 30).rows["time"][-1], rel=0.02)


def test_the_classes_of_a_grid_with_one_primary_are_drawn_against_the_secondary():
    runs = [toy_run(20, m2, p) for m2 in (4, 8, 12, 16) for p in np.geomspace(2, 3000, 6)]
    ax = plot_classes(TrackInterpolator.fit(grid_of(runs)))
    assert ax.get_xlim() == pytest.approx((4, 16), rel=0.1)
    assert "Star 1 of 20" in ax.get_title()


def remnant_of(mass):
    """Neutron stars below a final mass of 9 Msun, and much heavier black holes above."""
    return (b"NS", 1 + 0.05 * mass, 0.0) if mass < 9 else (b"BH", 0.8 * mass, 0.3)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    runs = list(toy_runs((7, 4, 9), 20))
    path = write_grid(tmp_path_factory.mktemp("grid") / "grid.h5", runs)
    final, remnants = [], []
    for run in runs:
        mass = run.rows["S1_mass"][-1] if run.rows else np.nan
        final.append(
            (
                run.interpolation_class,
                f"As {run.interpolation_class}",
                mass,
                1e4,
                2 / run.initial[0],
            )
        )
        collapses = run.interpolation_class in ("stable_MT", "no_MT")
        remnants.append(
            (*remnant_of(mass), b"CCSN") if collapses else (b"None", np.nan, np.nan, b"None")
        )
    texts = [(name, "S70") for name in ("interpolation_class", "mt_history")]
    numbers = [(f"S1_{name}_CE_30cent", "f8") for name in ("m_core", "r_core", "lambda")]
    kinds = [("S1_CO_type", "S70"), ("S1_mass", "f8"), ("S1_spin", "f8"), ("S1_SN_type", "S70")]
    with h5py.File(path, "r+") as file:
        del file["grid/final_values"]
        file["grid/final_values"] = np.array(final, dtype=texts + numbers)
        file["grid/SN_MODELS/SN_MODEL_v2_01"] = np.array(remnants, dtype=kinds)
    TrackInterpolator.fit(path).save(path.with_name("model.h5"))
    return TrackInterpolator.load(path.with_name("model.h5"))


def test_remnants_follow_the_final_star_and_types_are_never_blended(model):
    ends = model.end_states(*random_binaries(300).T)
    collapses = ends["interpolation_class"].isin(["stable_MT", "no_MT"])
    assert (ends.loc[~collapses, REMNANT + "CO_type"] == "None").all()
    ends = ends[collapses]
    is_hole = ends[REMNANT + "CO_type"] == "BH"
    assert is_hole.any() and not is_hole.all()
    assert (is_hole == (ends["S1_mass"] > 9))[(ends["S1_mass"] / 9 - 1).abs() > 0.1].all()
    expected = np.where(is_hole, 0.8 * ends["S1_mass"], 1 + 0.05 * ends["S1_mass"])
    assert np.median(np.abs(ends[REMNANT + "mass"] / expected - 1)) < 0.002
    assert not ends[REMNANT + "mass"].between(1.5, 6).any()
    np.testing.assert_allclose(ends[REMNANT + "spin"], 0.3 * is_hole, atol=1e-6)


def test_envelope_data_are_blended_and_kept_inside_the_star(model):
    binaries = random_binaries(100, seed=1)
    ends = model.end_states(*binaries.T)
    assert (ends["mt_history"] == "As " + ends["interpolation_class"]).all()
    moves = ends["time"] > 0
    assert np.median(np.abs(ends["S1_lambda_CE_30cent"] * binaries[:, 0] / 2 - 1)[moves]) < 0.002
    ends = ends[moves]
    assert (ends["S1_m_core_CE_30cent"] <= ends["S1_mass"]).all()
    np.testing.assert_allclose(ends["S1_m_core_CE_30cent"], ends["S1_mass"], rtol=1e-5)
    np.testing.assert_allclose(ends["S1_r_core_CE_30cent"], 10 ** ends["S1_log_R"])


def test_swapping_the_stars_swaps_the_final_values(model):
    own, swapped = model.end_states([25, 15], [15, 25], 50).to_dict("records")
    for name in ("mass", "lambda_CE_30cent", "SN_MODEL_v2_01_CO_type", "SN_MODEL_v2_01_mass"):
        assert own[f"S1_{name}"] == swapped[f"S2_{name}"] != swapped[f"S1_{name}"]


def test_damage_anywhere_in_a_model_is_noticed(model, tmp_path):
    path = tmp_path / "model.h5"
    model.save(path)
    whole = path.read_bytes()
    with h5py.File(path) as file:
        tables = [table for group in file.values() for table in group.values()]
        middles = [table.id.get_offset() + table.nbytes // 2 for table in tables]
    assert len(middles) > 20
    for at in middles:
        path.unlink()
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :])
        with pytest.raises(InputError, match="damaged"):
            TrackInterpolator.load(path)


@needs_data
def test_validate_scores_end_states_beside_linear_interpolation():
    grid = STANDIN / "POSYDON_data" / "HMS-HMS" / "1e+00_Zsun.h5"
    result = validate(grid, STANDIN / "validation" / "HMS-HMS.h5", "aligned")
    ours, linear = (result.end_summary()[name] for name in ("aligned", "initial_final"))
    for name in (
        "time",
        "S1_mass",
        "S2_mass",
        "orbital_period",
        "remnant mass",
        "S1_m_core_CE_30cent",
    ):
        assert 0 < ours[name, "median"] < linear[name, "median"] / 1.5 < 0.02
    assert ours["wrong class", "share"] < 0.8 * linear["wrong class", "share"]
    assert ours["total mass grows", "share"] == 0 < linear["total mass grows", "share"]
    assert result.summary().loc[("mass_balance", "median"), "aligned"] < np.log10(1.05)
