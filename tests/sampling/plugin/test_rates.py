"""Rates with errors equal POSYDON's own, for plain and sampled files of two metallicities."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.toy_posydon import OPTIONS
from posydon_sampling import calculate_model_weights, rate_density, rate_histogram
from posydon_sampling.run.draw_queue import SingleJob
from posydon_tracks import InputError
from tests.environment import needs_posydon
from tests.sampling.populations import oneline_table, simulate_run, toy_config, write_population

pytestmark = [needs_posydon, pytest.mark.filterwarnings("ignore")]
HISTORY = {"SFR": "Madau+Fragos17", "sigma": 0.5, "delta_t": 2000}
EDGES = np.array([20, 25, 35, 60, 100])


def select(history, oneline, channels):
    hits = oneline[oneline["merges"]]
    channel = np.where(hits["S2_mass_i"] > 15, "equal", "unequal")
    columns = {"time": 10 * hits["S2_mass_i"] ** 1.5, "mass": hits["S1_mass_i"], "channel": channel}
    return hits[["metallicity"]].assign(**columns).rename_axis("binary_index")


def detect(events, z, weights):
    return weights * np.exp(-40 * z / events[["mass"]].to_numpy())


@pytest.fixture(scope="module", params=["sampled", "plain"])
def rates(request, tmp_path_factory):
    from posydon.popsyn.synthetic_population import Population

    settings = {"method": "adaptive" if request.param == "sampled" else "prior"}
    runs = []
    for seed, metallicity in enumerate([0.1, 1.0]):
        options = {"number_of_binaries": 400, "entropy": seed, "metallicities": [metallicity]}
        config = toy_config(settings=settings, **options)
        runs.append(oneline_table(config, record := simulate_run(SingleJob(config))))
        runs[-1]["orbital_period_i"] = config.prior.transform(record.points)["orbital_period"]
    oneline = pd.concat(runs).assign(state_i="detached", eccentricity_i=0.0)
    oneline["merges"] = oneline["sampling_hit"]
    if request.param == "plain":
        oneline = oneline.drop(columns=oneline.filter(like="sampling_"))
    path = write_population(tmp_path_factory.mktemp("rates") / "toy.h5", oneline)
    with pd.HDFStore(path) as store:
        store.append("history", pd.DataFrame({"time": np.zeros(len(oneline))}))
        parameters = {**config.options, **OPTIONS, "number_of_binaries": 400}
        store.put("ini_parameters", pd.DataFrame([parameters]).drop(columns="metallicities"))
    mergers = Population(str(path)).create_transient_population(select, "mergers")
    if request.param == "sampled":
        calculate_model_weights(mergers, "own", "simulated")
    else:
        mergers.calculate_model_weights("own", mergers.ini_params)
    rates = mergers.calculate_cosmic_weights("madau", "own", MODEL_in=HISTORY)
    rates.calculate_observable_population(detect, "detector")
    return rates


def test_the_density_is_posydons_in_all_and_by_channel(rates):
    theirs = rates.calculate_intrinsic_rate_density(channels=True)
    total = rate_density(rates)
    assert (theirs["total"][:4] > 0).all()
    np.testing.assert_array_equal(total["z_min"], theirs.index)
    np.testing.assert_allclose(total["rate"], theirs["total"], rtol=1e-12)
    parts = rate_density(rates, "channel").pivot(index="z_min", columns="channel", values="rate")
    np.testing.assert_allclose(parts, theirs[["equal", "unequal"]], rtol=1e-12)
    both = rate_density(rates, ["metallicity", "channel"])
    assert set(both["metallicity"]) == {0.1, 1.0}
    np.testing.assert_allclose(both.groupby("z_min")["rate"].sum(), total["rate"])
    nearby = rate_histogram(rates, "mass", 5, redshift=0)
    assert nearby["rate"].sum() == pytest.approx(total["rate"][0])


@pytest.mark.parametrize("normalise", [False, True])
def test_histograms_are_those_that_posydon_draws(rates, normalise):
    from matplotlib.figure import Figure

    ax = Figure().subplots()
    options = {"bins": EDGES, "normalise": normalise}
    rates.plot_hist_properties("mass", observable="detector", ax=ax, show=False, **options)
    *bars, outline = ax.patches
    intrinsic = rate_histogram(rates, "mass", **options)
    np.testing.assert_allclose(intrinsic["rate"], [bar.get_height() for bar in bars])
    detected = rate_histogram(rates, "mass", observable="detector", **options)
    np.testing.assert_allclose(detected["rate"], outline.get_xy()[1:-1:2, 1])


def test_each_binary_is_one_draw(rates):
    terms = rates.weights.sum(axis=1)
    found = rate_histogram(rates, "mass", 1).iloc[0]
    assert found["effective_binaries"] == pytest.approx(terms.sum() ** 2 / (terms**2).sum())
    assert 1 - 1e-12 <= found["error"] / np.sqrt((terms**2).sum()) < 2
    assert found["low"] < terms.sum() < found["high"]


def test_what_the_file_lacks_is_refused(rates):
    with pytest.raises(InputError, match="Did you mean 'channel'"):
        rate_density(rates, by="channels")
    with pytest.raises(InputError, match="Unknown observable population"):
        rate_histogram(rates, "mass", observable="O4")
    with pytest.raises(InputError, match="calculate_cosmic_weights"):
        rate_density(rates.filename)
