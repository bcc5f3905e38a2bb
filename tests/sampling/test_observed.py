"""Observed systems: the model's error, and the nearest misses."""

import logging

import numpy as np
import pandas as pd
import pytest

from posydon_sampling.commands import main
from posydon_sampling.core.approach import Approach
from posydon_sampling.core.proposals.emulation.passes import mismatch
from posydon_sampling.population import read_population
from posydon_sampling.targets import Target, Targets
from posydon_tracks.common.errors import InputError
from tests.environment import needs_posydon
from tests.sampling.test_targets import STAR, disrupted, first, history, low_mass_donor, merger


def likelihood(observed, **more):
    target = {"kind": "XRB", "observed": observed, **more}
    return Targets(target).judge(low_mass_donor(S1_log_L=np.nan, S2_log_L=1.0)).likelihood.item()


@pytest.mark.parametrize("model_error", ["5%", {"orbital_period": "5 %"}, {"orbital_period": 0.4}])
def test_a_model_error_is_added_in_quadrature(model_error):
    widened = likelihood({"orbital_period": (8, 0.3)}, model_error=model_error)
    assert widened == pytest.approx(likelihood({"orbital_period": (8, 0.5)}))
    assert widened > 0


def test_a_percentage_is_of_the_quantity_and_not_of_its_logarithm():
    widened = likelihood({"donor_log_L": (1 + np.log10(1.1), 1e-9)}, model_error="10%")
    assert widened == pytest.approx(1e7 * np.exp(-0.5))


@pytest.mark.parametrize(
    ("model_error", "message"),
    [
        (0.05, "such as '5%'"),
        ("five", "such as '5%'"),
        ({"CO_mass": -1}, "from 0 up"),
        ({"CO_mass": np.nan}, "from 0 up"),
        ({"donor_mass": "1%"}, "observed column in model_error"),
    ],
)
def test_a_bad_model_error_is_refused(model_error, message):
    with pytest.raises(InputError, match=message):
        Target("XRB", observed={"CO_mass": (5, 1)}, model_error=model_error)


@pytest.mark.parametrize("limits", [(), "delay_time > 1e9", "S1_mass_i > 100"])
def test_the_first_remnant_tells_whether_a_binary_is_on_the_way_to_a_pair(limits):
    observed = {"total_mass": (50, 0.001), "mass_ratio": (2 / 3, 0.01)}
    targets = Targets({"kind": "BBH", "observed": observed, "limits": limits})

    def lead(rows):
        kicks = {f"S{star}_natal_kick_velocity": 0 * rows["time"] for star in (1, 2)}
        return Approach.unpack(targets.judge(rows | kicks).approach).lead.item()

    survivor, remnant = first(merger(), 2), np.array([60, 20.0])
    torn = survivor | {"state": np.array(["detached", "disrupted"])}
    assert lead(survivor) == lead(survivor | {"S1_mass": remnant}) == 0
    assert 0 < lead(torn) < lead(survivor | {"S1_mass": remnant / 2}) < lead(disrupted())
    assert np.isnan(lead(first(merger(), 1)))


def test_a_history_that_curves_around_the_system_does_not_seem_to_pass_through_it():
    rows = history(
        (0.0, "detached", "ZAMS", STAR, STAR, 12.0, 20.0, 900.0),
        (1e7, "RLO2", None, "NS", STAR, 1.4, 20.0, 1.0),
        (2e7, "RLO2", None, "NS", STAR, 1.4, 20.0, 100.0),
        (3e7, "RLO2", None, "NS", STAR, 1.4, 1.0, 100.0),
    )
    observed = {"donor_mass": (4, 0.1), "orbital_period": (10, 1e-5)}
    approach = Approach.unpack(Targets({"kind": "XRB", "observed": observed}).judge(rows).approach)
    chi_squared, _ = mismatch(approach.offsets, approach.drifts, np.ones((1, 2)))
    assert chi_squared > 200


def test_a_miss_of_the_right_kind_is_never_given_up():
    targets = Targets({"kind": "XRB", "observed": {"CO_mass": (20, 1)}})
    assert not targets.judge(low_mass_donor()).hits
    assert not targets.is_lost(low_mass_donor())
    assert targets.is_lost(disrupted())


@needs_posydon
def test_a_run_without_hits_names_its_nearest_misses_and_keeps_their_histories(
    tmp_path, monkeypatch, caplog, capsys
):
    from benchmarks.toy_posydon import SURVIVAL, toy_ini
    from posydon_sampling import run_population
    from posydon_sampling.run.enable import enable_sampling

    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO)
    ini = toy_ini(number_of_binaries=220, primary_mass_min=20.0)
    observed = {"eccentricity": (0.93, 0.01), "heavier_mass": (80, 30)}
    enable_sampling(ini, {"kind": "BBH", "observed": observed})
    ini.write("params.ini")
    (path,) = run_population("params.ini")

    (population,) = read_population(path)
    misses, history = population.nearest_misses(3), pd.read_hdf(path, "history")
    mergers = history[history["event"] == "CO_contact"]["eccentricity"].nlargest(3)
    assert mergers.max() < SURVIVAL
    assert list(misses.index) == list(mergers.index)
    assert list(misses["eccentricity"]) == pytest.approx(list(mergers - 0.9))
    assert not misses["heavier_mass"].any()
    assert population.oneline["sampling_complete"][misses.index].all()
    assert not population.oneline["sampling_complete"].all()

    main(["report", str(path), "--no-plots"])
    for text in (caplog.text, capsys.readouterr().out):
        assert f"binary {misses.index[0]}: eccentricity too low by" in text
        assert "fail on eccentricity" in text
