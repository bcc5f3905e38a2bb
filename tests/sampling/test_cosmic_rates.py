"""The errors of cosmic rates, on events whose sums can be worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import beta, chi2

from posydon_sampling import cosmic_rates
from posydon_sampling.cosmic_rates import CosmicEvents
from posydon_sampling.plots import plot_rates
from posydon_tracks import InputError

REDSHIFTS, VOLUMES = np.array([0, 1, 2, 3.0]), np.array([1, 2, 4.0])


def events(table, z=(0.5, 1.5, np.nan), per_year=1.0, weights=1.0):
    """Events that each happen `per_year` times at each of the redshifts `z`."""
    z = np.broadcast_to(z, (len(table), 3))
    counts = np.where(np.isnan(z), np.nan, np.reshape(per_year, (-1, 1)))
    weights = pd.Series(weights, table.index.unique())
    return CosmicEvents(table, lambda rows: (counts[rows], z[rows]), weights, REDSHIFTS, VOLUMES)


MASSES = pd.DataFrame(
    {"chirp_mass": [5, 5, 5, 10, 15, 20, 25, np.nan], "channel": [*"aaaaabb", None]}
)


def test_equal_events_have_poissons_interval_and_a_binary_is_one_draw_at_all_its_redshifts():
    found = events(MASSES).histogram("chirp_mass", [5, 10, 20])
    assert found["rate"].tolist() == [6, 6]
    assert found["effective_binaries"].tolist() == [3, 3]
    np.testing.assert_allclose(found[["low", "high"]], [chi2.ppf([0.025, 0.975], [6, 8])] * 2)


def test_a_shell_holds_its_upper_edge_and_is_divided_by_its_volume():
    found = events(MASSES, z=(1.0, 2.5, 3.5)).density()
    assert found["rate"].tolist() == [8, 0, 2]
    assert found["high"][1] > 0
    in_shell = events(MASSES, z=(1.0, 2.5, 3.5)).histogram("chirp_mass", 4, redshift=2.2)
    assert in_shell["rate"].tolist() == [0.75, 0.25, 0.25, 0.5]
    assert in_shell.attrs["unit"] == found.attrs["unit"] == "per Gpc^3 per yr"


def test_the_parts_add_up_to_the_total_even_if_a_label_is_missing():
    found = events(MASSES).density(["channel"])
    assert found.loc[found["z_min"] == 0, "rate"].tolist() == [5, 2, 1]
    assert found["channel"][::3].fillna("none").tolist() == ["a", "b", "none"]


def test_a_share_has_the_binomial_interval():
    table = pd.DataFrame({"channel": ["a"] * 30 + ["b"] * 70, "chirp_mass": np.arange(100.0)})
    by_shell = events(table).density(["channel"], normalise=True).iloc[0]
    of_all = events(table).histogram("chirp_mass", [0, 29.5], normalise=True).iloc[0]
    expected = 0.3, beta.ppf(0.025, 30, 71), beta.ppf(0.975, 31, 70)
    for found in (by_shell, of_all):
        assert tuple(found[["rate", "low", "high"]]) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("chunk", [1, 7, 10_000])
def test_all_events_of_a_binary_are_one_draw_wherever_they_stand(monkeypatch, chunk):
    monkeypatch.setattr(cosmic_rates, "_CHUNK_EVENTS", chunk)
    rng = np.random.default_rng(0)
    binary = np.concatenate([rng.integers(10, size=25) + 10 * block for block in (3, 0, 5, 1)])
    table = pd.DataFrame({"chirp_mass": rng.random(100), "per_year": rng.random(100)}, binary)
    drawn = events(table, per_year=table["per_year"], weights=rng.uniform(0.5, 1, len(set(binary))))
    found = drawn.histogram("chirp_mass", [0, 0.5, 1])
    terms = 2 * table.groupby([table.index, table["chirp_mass"] > 0.5])["per_year"].sum().unstack()
    np.testing.assert_allclose(found["rate"], terms.sum())
    np.testing.assert_allclose(found["effective_binaries"], terms.sum() ** 2 / (terms**2).sum())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("channel", 3), "is text"),
        (("chirp_mass", 0), "number of bins"),
        (("chirp_mass", [3, 2, 9]), "must rise"),
        (("chirp_mass", [0, np.nan]), "must rise"),
        (("chirp_mass", ["a", "b"]), "list of two edges"),
        (("chirp_mass", 3, (), -1), "redshift"),
        (("chirp_mass", 3, (), 2.5), "No event"),
    ],
)
def test_bad_requests_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        events(MASSES).histogram(*arguments)


def test_a_picture_shows_each_part_per_unit_width_with_its_band():
    ax = Figure().subplots()
    total = events(MASSES).histogram("chirp_mass", [5, 10, 20])
    plot_rates(total, ax)
    plot_rates(events(MASSES).histogram("chirp_mass", [5, 10, 20], ["channel"]), ax, most_parts=2)
    assert [line.get_label() for line in ax.lines] == ["All", "a", "b"]
    assert len({line.get_color() for line in ax.lines}) == len(ax.collections) / 2 == 3
    assert ax.lines[0].get_ydata().tolist() == [1.2, 1.2, 0.6, 0.6]
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == total["high"][0] / 5
    with pytest.raises(InputError, match="rate_density"):
        plot_rates(MASSES)


def test_rates_from_few_binaries_come_with_a_warning(caplog):
    events(MASSES).histogram("chirp_mass", [1, 2, 10, 20])
    assert "2 of the 2 counts are worth fewer than 30" in caplog.text
