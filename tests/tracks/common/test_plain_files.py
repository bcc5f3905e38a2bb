"""Weights for files without importance sampling, which do not say how their binaries came about."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.population_file import SETTINGS, write_population
from posydon_sampling import Prior
from posydon_tracks import InputError, weights_per_solar_mass
from posydon_tracks.common.populations.plain_draws import exceeds_one_run, why_no_plain_draws
from tests.tracks.histories import BIRTH

BY_SEPARATION = {
    "orbital_scheme": "separation",
    "orbital_separation_scheme": "log_uniform",
    "orbital_separation_min": 3.0,
    "orbital_separation_max": 1e5,
}


def births(n, run=SETTINGS, seed=0):
    prior = Prior(run)
    return pd.DataFrame(prior.transform(np.random.default_rng(seed).random((n, prior.n_dim))))


def write(path, rows, **settings):
    rows = rows.reset_index(drop=True).assign(**{k: v for k, v in BIRTH.items() if k not in rows})
    return write_population(path / "p.h5", [rows], **settings)


def keep_only(path, n_rows, n_exports=1):
    """Leave what ``export_selection`` would."""
    with pd.HDFStore(path) as store:
        store.put("oneline", store["oneline"][:n_rows], format="table")
        masses = n_exports * store["mass_per_metallicity"]
        store.put("mass_per_metallicity", masses.assign(number_of_systems=n_rows))
    return path


@pytest.mark.parametrize(
    "changes",
    [
        {},
        BY_SEPARATION,
        {"binary_fraction_const": 0.5},
        {"primary_mass_min": 0.5},
        {"secondary_mass_scheme": "q=1"},
    ],
)
def test_true_draws_are_never_doubted(changes):
    for seed, n in enumerate([100] * 40 + [1000] * 5 + [50_000]):
        run = SETTINGS | changes | {"number_of_binaries": n}
        oneline = births(n, run, seed).add_suffix("_i")
        assert why_no_plain_draws(oneline, run) is None
        assert not exceeds_one_run(np.nansum(oneline[["S1_mass_i", "S2_mass_i"]]), run)


@pytest.mark.parametrize(
    ("choose", "message"),
    [
        (lambda rows: rows[:15], "15 binaries, too few"),
        (lambda rows: pd.concat([rows[:15]] * 10), "twice"),
        (lambda rows: rows.query("S1_mass > 8.5")[:100], "not drawn from"),
        (lambda rows: rows.query("S2_mass > S1_mass / 2")[:100], "not drawn from"),
        (lambda rows: rows.query("orbital_period < 500")[:100], "not drawn from"),
        (lambda rows: rows.assign(orbital_period=rows["orbital_period"] / 2), "not drawn from"),
    ],
)
def test_a_list_of_chosen_binaries_is_not_taken_for_a_population(tmp_path, choose, message):
    with pytest.raises(InputError, match=message):
        weights_per_solar_mass(write(tmp_path, choose(births(2000))))


def test_a_selection_keeps_the_mass_of_its_run_unless_posydon_added_that_up(tmp_path):
    rows = births(300)
    expected = 1 / (rows["S1_mass"] + rows["S2_mass"]).sum()
    np.testing.assert_allclose(weights_per_solar_mass(write(tmp_path, rows)), expected)
    selection = weights_per_solar_mass(keep_only(write(tmp_path, rows), 5))
    np.testing.assert_allclose(selection, [expected] * 5)
    with pytest.raises(InputError, match="joins several selections"):
        weights_per_solar_mass(keep_only(write(tmp_path, rows), 5, n_exports=2))


def test_a_selection_whose_mass_posydon_worked_out_again_is_refused(tmp_path):
    path = write(tmp_path, births(150), number_of_binaries=300)
    with pd.HDFStore(path) as store:
        store.put("mass_per_metallicity", store["mass_per_metallicity"].rename_axis(None))
    with pytest.raises(InputError, match="Export the selection again"):
        weights_per_solar_mass(path)
