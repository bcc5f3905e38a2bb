import h5py
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import chi2

from benchmarks.population_file import sampling_columns, write_population
from benchmarks.xlf_snapshots import from_durations, from_snapshots, sigmas
from benchmarks.xray_simulator import N_DIM, Simulator, draw
from posydon_tracks import InputError, TrackInterpolator
from posydon_tracks.analysis import chunks
from posydon_tracks.analysis.census import sums
from posydon_tracks.analysis.census.question import Scope
from posydon_tracks.analysis.census.weighting import read_weightings
from posydon_tracks.analysis.xray_model import XrayModel
from posydon_tracks.analysis.xrays.luminosity_function import luminosity_function
from posydon_tracks.commands import main
from posydon_tracks.common.populations.tally import tally_columns
from posydon_tracks.plots import plot_luminosity_function
from tests.environment import grid_file
from tests.tracks.analysis.test_xrays import EDDINGTON, EDDINGTON_RATE, EFFICIENCY, ERG_PER_S
from tests.tracks.common.test_plain_files import keep_only
from tests.tracks.histories import END, detached, history, overflow, until_black_hole

PER_RATE = 0.5 * EFFICIENCY * ERG_PER_S


def source(index, luminosities, ages=(1e6, 2e6), birth=0.0, **others):
    rates = np.log10(np.divide(luminosities, PER_RATE))
    rows = overflow(np.add(ages, birth), rates, **others)
    return history(*until_black_hole(birth + ages[0]), *rows, END, index=index, time=birth)


def steady_sources():
    return pd.concat([source(k, [level] * 2) for k, level in enumerate([2e36, 2e37, 2e38])])


@pytest.fixture
def population(tmp_path):
    columns = sampling_columns(np.ones(3), 40.0) | tally_columns(3, 120.0)
    columns["sampling_hit"] = [True, False, True]
    return write_population(tmp_path / "population.h5", [steady_sources()], columns)


def test_unequal_weights_accumulate_from_the_bright_end(tmp_path):
    columns = sampling_columns(np.array([1.0, 1.0, 100.0]), mean_mass=25.0)
    path = write_population(tmp_path / "p.h5", [steady_sources()], columns)
    table = luminosity_function(path, luminosities=[1e36, 1e37, 1e38, 1e39], per="simulated")
    assert table["total"].tolist() == pytest.approx(np.array([102, 101, 100, 0]) * 1e6 / 75)
    assert table["total_error"].iloc[0] >= np.sqrt(10002) * 1e6 / 75
    assert table["total_effective_binaries"].tolist() == pytest.approx(
        [102**2 / 10002, 101**2 / 10001, 1, 0]
    )
    assert table["binaries"].tolist() == [3, 2, 1, 0]


@pytest.mark.parametrize("chunk_rows", [20, 10_000])
def test_it_matches_an_analytic_population_with_unequal_weights(monkeypatch, chunk_rows):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", chunk_rows)
    monkeypatch.setattr(sums, "_CELLS_AT_ONCE", 200)
    rng = np.random.default_rng(0)
    peaks, folding, weights = 10 ** rng.uniform([37, 5, -6], [38.8, 6, -2], (30, 3)).T
    fading = [
        source(k, [peak, peak * np.exp(-12)], (1e6, 1e6 + 12 * time))
        for k, (peak, time) in enumerate(zip(peaks, folding, strict=True))
    ]
    levels = np.geomspace(1e35, 1e39, 17)
    table = luminosity_function(pd.concat(fading), weights=pd.Series(weights), luminosities=levels)
    each = weights * folding * np.log(peaks / levels[:, None]).clip(0)
    assert table["total"].to_numpy() == pytest.approx(each.sum(axis=1), rel=1e-3)
    effective = each.sum(axis=1) ** 2 / np.square(each).sum(axis=1).clip(1e-99)
    assert table["total_effective_binaries"].to_numpy() == pytest.approx(effective, rel=2e-3)


@pytest.mark.skipif(not grid_file("CO-HMS_RLO").is_file(), reason="needs the grid CO-HMS_RLO")
def test_durations_agree_with_snapshot_counts_and_with_finer_rows():
    grid = grid_file("CO-HMS_RLO")
    simulator, rng = Simulator(TrackInterpolator.fit(grid, "nearest")), np.random.default_rng(0)
    points = rng.random((1500, N_DIM))
    points[:, 3] *= 0.3  # no draws of binaries that are sure to be disrupted
    usual, finer = (from_durations(simulator, draw(points), rows) for rows in (0.1, 0.01))
    counted = from_snapshots(simulator, 60_000, rng)
    assert sigmas(0.3 * usual, counted)[:1e38].abs().max() < 3
    assert finer["total"].to_numpy() == pytest.approx(usual["total"], rel=0.05)


def test_a_beamed_source_counts_with_its_beaming_factor():
    rows = overflow([1e6, 2e6], np.log10([10 * EDDINGTON_RATE, 100 * EDDINGTON_RATE]))
    at_30 = 0.5 * EDDINGTON * (1 + np.log(30)) * 900 / 73
    table = luminosity_function(
        history(*until_black_hole(), *rows), weights=pd.Series([1.0]), luminosities=[1e38, at_30]
    )
    expected = 1e6 * 73 / (2 * np.log(10)) * (np.array([10.0, 30.0]) ** -2 - 1e-4)
    assert table["total"].to_numpy() == pytest.approx(expected, rel=2e-3)


def test_the_parts_add_up_and_split_where_the_donor_changes():
    spins_down = detached([2e6, 3e6], S2_surf_avg_omega_div_omega_crit=[0.8, 0.4])
    be_star = {"orbital_period": 20.0, "S2_surf_avg_omega_div_omega_crit": 0.8}
    frame = pd.concat(
        [
            source(0, [1e38] * 2, S2_mass=[11.0, 1.0], S1_state=["NS"] * 2),
            history(*until_black_hole(), *spins_down, END, index=1, **be_star),
        ]
    )
    row = luminosity_function(frame, weights=pd.Series([1.0, 1.0])).loc[1e37]
    assert row[["LMXB", "IMXB", "NS"]].tolist() == pytest.approx([5e4, 6.5e5, 1e6], rel=2e-3)
    assert row["Be"] == pytest.approx(0.3 * 1.25e6, rel=1e-3)
    for parts in ("NS BH", "LMXB IMXB HMXB", "H_rich He_rich", "RLO wind Be"):
        assert row[parts.split()].sum() == pytest.approx(row["total"])


def test_durations_and_ages():
    def total(**options):
        table = luminosity_function(source(0, [1e38] * 2), weights=pd.Series([1e-3]), **options)
        return table.loc[1e37, "total"]

    assert total(duration=1.25e6) == pytest.approx(250)
    assert total(age=1.5e6) == total(age=2e6) == pytest.approx(1e-3)
    assert total(age=3e6) == 0
    assert total(age=(0, 4e6)) == pytest.approx(0.25e-3)


def test_constant_star_formation_gives_the_function_of_a_burst(tmp_path):
    lives = []
    for index, birth in enumerate((np.arange(100) + 0.5) * 1e6):
        end = min(6e7, 1e8 - birth)
        ages = (2e7, end) if end > 2e7 else (end, end)
        lives.append(source(index, [1e38] * 2, ages, birth, event=[np.nan, "maxtime"]))
    settings = {"star_formation": "constant", "max_simulation_time": 1e8}
    path = write_population(tmp_path / "p.h5", [pd.concat(lives)], **settings)
    table = luminosity_function(path, per="simulated")
    assert table.loc[1e37, "total"] == pytest.approx(4e7 / 40, rel=1e-3)
    at_age = luminosity_function(path, per="simulated", age=5e7)
    assert at_age.loc[1e37, "total"] == pytest.approx(1 / 40)
    with pytest.raises(InputError, match="max_simulation_time"):
        luminosity_function(path, per="simulated", duration=2e8)


def test_each_metallicity_has_its_own_mass(tmp_path):
    path = write_population(tmp_path / "p.h5", [steady_sources()], {"metallicity": [1, 0.1, 0.1]})
    table = luminosity_function(path, metallicity=0.1, per="simulated")
    assert table.loc[[1e36, 1e38], "total"].tolist() == pytest.approx([2e6 / 80, 1e6 / 80])
    with pytest.raises(InputError, match=r"metallicities: 0\.1, 1"):
        luminosity_function(path)


def test_phases_without_rows_are_refused():
    weights = pd.Series([1.0])
    one_row = history(*until_black_hole(), *detached([3e6]), *overflow([3e6, 4e6], [-8, -8]))
    with pytest.raises(InputError, match="posydon-tracks enable"):
        luminosity_function(one_row, weights=weights)
    assert luminosity_function(one_row, weights=weights, modes="RLO").loc[1e37, "total"] == 1e6
    stock = history(*until_black_hole(), *overflow([4e6], [-8]))
    with pytest.raises(InputError, match="posydon-tracks add"):
        luminosity_function(stock, weights=weights, modes="RLO")


def test_a_source_that_is_stopped_inside_its_track_counts_at_that_age():
    ages, events = (1e6, 2e6 - 5e-5, 2e6), [np.nan, np.nan, "maxtime"]
    stopped = source(0, [1e38] * 3, ages, event=events)
    assert luminosity_function(stopped, weights=pd.Series([1.0]), age=2e6).loc[1e37, "total"] == 1


def test_a_run_that_stopped_too_early_is_refused(tmp_path):
    path = write_population(tmp_path / "p.h5", [steady_sources()], max_simulation_time=3e6)
    with pytest.raises(InputError, match="max_simulation_time"):
        luminosity_function(path, per="simulated")
    stopped = source(0, [1e38] * 2, event=[np.nan, "maxtime"])
    with pytest.raises(InputError, match="max_simulation_time"):
        luminosity_function(stopped, weights=pd.Series([1.0]))


def test_a_run_that_dropped_xray_binaries_is_refused(tmp_path):
    miss = history({"step_names": "step_end", "time": 1e9, "event": "CUT_SHORT"}, index=3)
    frame = pd.concat([steady_sources(), miss])
    columns = sampling_columns(np.ones(4), 25.0) | {"sampling_xrb_dropped": False}
    columns["sampling_complete"] = [True, True, True, False]
    whole = write_population(tmp_path / "xrb.h5", [frame], columns)
    assert luminosity_function(whole, per="simulated").loc[1e36, "total"] == pytest.approx(3e4)
    columns["sampling_xrb_dropped"] = [False, False, False, True]
    with pytest.raises(InputError, match="lacks the histories of 1 "):
        luminosity_function(write_population(tmp_path / "dco.h5", [frame], columns))
    with pytest.raises(InputError, match="dropped rows"):
        luminosity_function(frame, weights=pd.Series(np.ones(4)))


def test_a_selection_is_refused_unless_vouched_for(population):
    whole = luminosity_function(population, per="simulated")
    with pd.HDFStore(keep_only(population, 2)) as store:
        store.put("history", store["history"].loc[[0, 1]], format="table")
    with pytest.raises(InputError, match="selection"):
        luminosity_function(population)
    vouched = luminosity_function(population, per="simulated", selection_is_complete=True)
    assert vouched.loc[1e36, "total"] == pytest.approx(2 / 3 * whole.loc[1e36, "total"])


def test_a_history_table_that_lost_binaries_is_refused(population):
    with pd.HDFStore(population) as store:
        store.put("history", store["history"].loc[[1, 2]], format="table")
    with pytest.raises(InputError, match="history of only 2 of"):
        luminosity_function(population)


def test_every_count_that_rests_on_few_binaries_is_said_to(caplog):
    frame = pd.concat([source(k, [2e38 if k < 3 else 2e36] * 2) for k in range(40)])
    table = luminosity_function(frame, weights=pd.Series(np.ones(40)), luminosities=[1e36, 1e38])
    assert table["BH_effective_binaries"].tolist() == pytest.approx([40, 3])
    assert "1 of the 2 counts, from 1e+38 to 1e+38 erg/s, are worth only 3.0" in caplog.text


def test_equal_sources_have_poissons_interval_and_an_empty_bin_its_upper_limit():
    table = luminosity_function(
        steady_sources(), age=1.5e6, weights=pd.Series(np.ones(3)), luminosities=[1e36, 1e38, 1e40]
    )
    counts = np.array([3, 1, 0])
    assert table["total_high"].to_numpy() == pytest.approx(chi2.ppf(0.975, 2 * counts + 2) / 2)
    assert table["total_low"].tolist() == pytest.approx([*chi2.ppf(0.025, [6, 2]) / 2, 0])
    assert table["NS_high"].to_numpy() == pytest.approx(-np.log(0.025))
    assert (table.filter(like="_error") > 0).all(axis=None)


def test_an_empty_bin_has_no_higher_limit_than_a_count_that_includes_it():
    brief = [source(k, [2e38] * 2, (1e6, 1.001e6)) for k in range(1, 20)]
    frame = pd.concat([source(0, [2e36] * 2, (1e6, 9e7)), *brief])
    table = luminosity_function(
        frame, weights=pd.Series(np.ones(20)), luminosities=[1e36, 1e38, 1e40]
    )
    limit = table.loc[1e38, "total_high"]
    assert 19e3 < limit < 1e5
    assert table.loc[1e40, "total_high"] == table.loc[1e38, "NS_high"] == limit


def test_the_summary_and_the_figure_give_intervals_limits_and_effective_binaries(
    population, capsys
):
    table = luminosity_function(population, per="simulated", luminosities=[1e36, 1e40])
    main(["xlf", str(population), "--per", "simulated", "--luminosities", "1e36", "1e40"])
    seen, empty = (" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[2:])
    assert (seen, empty) == ("1e+36 2.5e+04 5.16e+03 to 3.35e+05 3.0", "1e+40 0 below 3.35e+05 0.0")
    ax = plot_luminosity_function(table, Figure().subplots())
    assert ax.lines[-1].get_xydata().tolist() == [[1e40, table.loc[1e40, "total_high"]]]
    assert [label.get_text() for label in ax.child_axes[0].get_xticklabels()] == ["3", "0"]


def test_a_wrong_time_is_refused_if_an_xray_phase_depends_on_it():
    weights = pd.Series([1.0])
    with pytest.raises(InputError, match="from a time of 1000000 to nan"):
        luminosity_function(source(0, [1e38] * 2, (1e6, np.nan)), weights=weights)
    collapse = {"step_names": "step_SN", "S2_state": "BH"}
    rows = overflow([1e6, 2e6], [-8, -8])
    later = history(*until_black_hole(), *rows, collapse, {"step_names": "step_dco", "time": 0.02})
    assert luminosity_function(later, weights=weights).loc[1e37, "total"] == 1e6


def test_each_metallicity_is_weighted_by_its_own_prior(tmp_path):
    def total(mean_masses, densities):
        columns = sampling_columns(np.ones(3), 40.0) | {"metallicity": [1, 0.1, 0.1]}
        columns |= {"sampling_mean_mass": mean_masses, "sampling_draws": [1, 2, 2]}
        columns |= {"sampling_prior_density": densities}
        path = write_population(tmp_path / "p.h5", [steady_sources()], columns)
        return luminosity_function(path, metallicity=0.1).loc[1e36, "total"]

    assert total([40, 30, 30], [1, 2, 2]) == pytest.approx(total([9, 9, 9], [1, 1, 1]) / 2)


def test_births_from_a_min_time_on_are_not_taken_for_births_from_zero(tmp_path):
    def birth_span(first_birth):
        births = np.linspace(first_birth, 0.99e10, 12)
        sources = pd.concat([source(k, [1e38] * 2, birth=birth) for k, birth in enumerate(births)])
        path = write_population(tmp_path / "p.h5", [sources])
        with pd.HDFStore(path) as store:
            options = {"star_formation": "constant", "max_simulation_time": 1e10}
            store.put("ini_parameters", store["ini_parameters"].assign(**options))
            store.put("oneline", store["oneline"].assign(time_i=births), format="table")
        return read_weightings(path, Scope(), "simulated", 0.7, None, None)[0].birth_span

    assert (birth_span(0), birth_span(0.98e10)) == (1e10, None)


def test_a_damaged_history_is_one_message(population):
    history = pd.read_hdf(population, "history")
    history.to_hdf(population, key="history", format="table", complevel=1)
    with h5py.File(population, "r+") as file:
        file["history/table"].id.write_direct_chunk((0,), b"not compressed")
    with pytest.raises(InputError, match="is damaged"):
        luminosity_function(population)


def test_every_decade_can_be_looked_up(population):
    table = luminosity_function(population, per="simulated")
    assert table.loc[[1e35, 1e36, 1e37, 1e38, 1e39, 1e40, 1e41, 1e42], "binaries"].sum() == 9


def test_the_failed_share_is_reported():
    failure = {"state": "ERR", "event": "FAILED", "step_names": ""}
    frame = pd.concat([source(0, [1e38] * 2), history(failure, index=1)])
    assert luminosity_function(frame, weights=pd.Series([3.0, 1.0])).attrs["failed_share"] == 0.25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"duration": -1}, "duration"),
        ({"duration": 100}, "not Myr"),
        ({"duration": 1e8, "age": 1e7}, "not both"),
        ({"age": (2e7, 1e7)}, "rising pair"),
        ({"age": "old"}, "age"),
        ({"luminosities": [36, 37]}, "not logarithms"),
        ({"luminosities": []}, "list of 1 to"),
        ({"modes": ["rlo"]}, "Did you mean 'RLO'"),
        ({"per": "simulate"}, "Did you mean 'simulated'"),
        ({"binary_fraction": 70}, "binary_fraction"),
        ({"metallicity": 0.0142}, "metallicities: 1"),
        ({"weights": pd.Series([1.0])}, "Binary 1 has a history but no weight"),
        ({"weights": np.ones(3)}, "Series"),
        ({"model": "beamed"}, "XrayModel"),
    ],
)
def test_bad_arguments_are_named(population, options, message):
    with pytest.raises(InputError, match=message):
        luminosity_function(population, **options)


def test_the_command_writes_what_the_call_returns(population, tmp_path, capsys):
    output = tmp_path / "xlf.csv"
    arguments = ["xlf", str(population), "-o", str(output), "--band-fraction", "0.1"]
    assert main([*arguments, "--plot", str(tmp_path / "xlf.png")]) == 0
    expected = luminosity_function(population, model=XrayModel(band_fraction=0.1))
    pd.testing.assert_frame_equal(pd.read_csv(output, index_col=0), expected)
    assert "per Msun/yr" in capsys.readouterr().out
    assert (tmp_path / "xlf.png").stat().st_size > 1000


@pytest.mark.parametrize(
    "arguments",
    [
        ["-o", "population.h5"],
        ["-o", "absent/xlf.csv"],
        ["-o", "xlf.png", "--plot", "xlf.png"],
        ["--plot", "xlf.pgf"],
        ["-o", "xlf.csv", "--discs", "transeint"],
        ["-o", "xlf.csv", "--plot", "xlf.unknown"],
        ["-o", "xlf.csv", "--plot", "xlf.png", "--age", "1", "2", "3"],
    ],
)
def test_a_bad_command_leaves_nothing_behind(population, monkeypatch, capsys, arguments):
    monkeypatch.chdir(population.parent)
    before = population.read_bytes()
    assert main(["xlf", population.name, *arguments]) == 1
    assert capsys.readouterr().err.count("\n") == 1
    assert list(population.parent.iterdir()) == [population]
    assert population.read_bytes() == before
