"""Rates, ratios and differences of paired and separate population files."""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from benchmarks import population_file, variants
from posydon_sampling import Result, compare, plot_comparison, read_population
from posydon_sampling.commands import main
from posydon_sampling.comparisons.counts import Count, contrast
from posydon_sampling.run.run import run_metallicities
from posydon_tracks.common.errors import InputError
from tests.sampling.populations import write_population
from tests.sampling.run.test_variants import ALPHA, NAME, Ball, ini_for
from tests.tracks.common.test_plain_files import births
from tests.tracks.histories import BIRTH

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

SMALL, LARGE, SAME_SEED, OTHER_SEED = (f"{x}/{NAME}" for x in ("small", "large", "same", "other"))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("compared")):
        run_metallicities(ini_for(600), Ball)
        for name, seed in ("same", 1), ("other", 2):
            ini = ini_for(600, None)
            ini.set(*ALPHA.split("."), 0.3)
            ini.set("BinaryPopulation_options", "entropy", seed)
            Path(name).mkdir()
            with contextlib.chdir(name):
                run_metallicities(ini, Ball)
    return folder


@pytest.fixture
def files(runs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(runs, tmp_path / "runs"))


def count(hits, weights=None, seed=0):
    n = len(hits)
    weights = np.ones(n) if weights is None else weights
    origins = pd.Index(np.arange(n) + seed * n)
    return Count(Result(np.zeros((n, 1)), hits, weights), weights / n, origins, weights[:, None])


def test_files_are_told_apart_and_rates_are_those_of_report(files):
    table = compare([SMALL, LARGE, SAME_SEED, OTHER_SEED]).set_index("model")
    assert list(table.index) == ["small", "large", "same", "other"]
    assert list(table["draws"]) == ["reference", "paired", "same seed", "separate"]
    [population] = read_population(LARGE)
    result, large = population.result, table.loc["large"]
    expected = np.array([result.rate, result.rate_error, *result.rate_interval])
    found = large[["rate", "rate_error", "rate_low", "rate_high"]].to_numpy(float)
    assert found * population.mean_mass == pytest.approx(expected)
    for radius, (_, row) in zip((0.4, 0.3, 0.3), table[1:].iterrows(), strict=True):
        assert row["ratio"] == pytest.approx(row["rate"] / table["rate"].iloc[0])
        assert row["difference"] == pytest.approx(row["rate"] - table["rate"].iloc[0])
        assert row["ratio"] == pytest.approx((radius / 0.25) ** 3, abs=3 * row["ratio_error"])


def test_another_reference_inverts_the_interval(files):
    forward = compare([SMALL, LARGE]).iloc[1]
    backward = compare({"a": SMALL, "b": LARGE}, reference="b").iloc[0]
    assert backward["ratio_low"] == pytest.approx(1 / forward["ratio_high"])
    assert backward["difference_low"] == pytest.approx(-forward["difference_high"])


def test_selections_of_the_hits_are_still_paired(files):
    for path in SMALL, LARGE:
        oneline = pd.read_hdf(path, "oneline")
        write_population(Path(path).with_name("hits.h5"), oneline.query("sampling_hit"), oneline)
    whole, chosen = (
        compare([SMALL, LARGE]).iloc[1],
        compare(["small/hits.h5", "large/hits.h5"]).iloc[1],
    )
    assert chosen["draws"] == "paired"
    assert chosen["ratio"] == pytest.approx(whole["ratio"])
    assert chosen["ratio_error"] == pytest.approx(whole["ratio_error"], rel=0.2)


@pytest.mark.parametrize("kind", ["paired", "same seed", "separate"])
def test_intervals_cover_and_errors_match_the_scatter(kind):
    rng, n, found = np.random.default_rng(1), 2000, []
    for _ in range(150):
        x, fresh = np.sqrt(0.25 + 2 * rng.random((2, n))) - 0.5  # with density x + 0.5
        y = {"paired": x, "same seed": np.r_[x[: n // 2], fresh[n // 2 :]], "separate": fresh}[kind]
        a = count((x > 0.5) & (x < 0.62), 1 / (x + 0.5))
        b = count((y > 0.51) & (y < 0.61), 1 / (y + 0.5), seed=kind == "separate")
        found.append(contrast(a, b))
    assert {one.draws for one in found} == {kind}
    for estimates, truth in zip(list(zip(*found, strict=True)), (1.2, 0.02), strict=False):
        values, errors, low, high = np.array([list(vars(one).values())[:4] for one in estimates]).T
        assert np.mean((low < truth) & (truth < high)) > 0.92
        assert 0.85 < np.median(errors) / values.std() < 1.2


def test_equal_hits_do_not_give_a_ratio_without_error():
    hits = np.arange(1000) < 100
    ratio, difference, _ = contrast(count(hits), count(hits))
    unseen = stats.gamma.ppf(0.975, 1)  # hits, of a kind that was never seen
    assert (ratio.value, difference.value) == (1, 0)
    assert ratio.high == pytest.approx(1 + unseen / 100, abs=0.005)
    assert difference.high == pytest.approx(unseen / 1000)


@pytest.mark.parametrize("seed", [0, 1])
def test_a_model_without_hits_gives_limits(seed):
    some, none = count(np.arange(1000) < 50), count(np.zeros(1000, bool), seed=seed)
    over, under = contrast(none, some).ratio, contrast(some, none).ratio
    assert over.value == over.low == 0
    assert 0.05 < over.high < 0.11
    assert np.isnan(under.value)
    assert (under.low, under.high) == (pytest.approx(1 / over.high), np.inf)


def plain_file(path, seed, lightest, metallicity=1.0, n=400):
    """Binaries from the prior, of which those heavier than `lightest` get a black hole."""
    first = births(n, seed=seed).assign(**{k: v for k, v in BIRTH.items() if k not in births(1)})
    last = first.assign(time=1e7, S1_state=np.where(first["S1_mass"] > lightest, "BH", "WD"))
    rows = pd.concat([first, last]).sort_index(kind="stable").rename_axis("binary_index")
    kicks = np.where(first["S1_mass"] > 30, 10.0, 200.0)
    oneline = {"FAILED": 0, "metallicity": metallicity, "S1_natal_kick_velocity": kicks}
    population_file.write_population(path, [rows], oneline)
    return (first["S1_mass"] > lightest).sum() / first.eval("S1_mass + S2_mass").sum()


def test_plain_files_are_judged_by_their_histories(tmp_path):
    paths = [tmp_path / f"{name}.h5" for name in "abc"]
    rates = list(map(plain_file, paths, (1, 1, 2), (15, 20, 20)))
    with pytest.raises(InputError, match="no target in common"):
        compare(paths)
    table = compare(paths, "XRB")
    assert list(table["model"]) == ["a", "b", "c"]
    assert list(table["draws"]) == ["reference", "paired", "separate"]
    assert list(table["rate"]) == pytest.approx(rates)
    assert table["ratio_error"][1] < 0.7 * table["ratio_error"][2]
    formed = compare(paths, "XRB", per="formed")
    assert (formed["rate"] / table["rate"]).between(0.1, 0.4).all()


def detached_file(path, n_rows):
    """X-ray binaries whose donors swell and shrink again in a detached phase of `n_rows`."""
    first = births(100, seed=1).assign(**{k: v for k, v in BIRTH.items() if k not in births(1)})
    steps = [first, first.assign(time=1e7, S1_state="BH", step_names="step_SN", event=None)]
    for part in np.linspace(0, 1, n_rows + 1)[1:]:
        later = {"time": 1e7 * (1 + part), "S2_log_R": np.sin(np.pi * part)}
        steps.append(steps[1].assign(step_names="step_detached", **later))
    rows = pd.concat(steps).fillna({"S2_log_R": 0.0}).sort_index(kind="stable")
    population_file.write_population(path, [rows.rename_axis("binary_index")], {"FAILED": 0})
    return path


@pytest.mark.parametrize("kind", [{"kind": "XRB"}, {}])
def test_hits_that_could_hide_inside_a_phase_are_never_counted_as_misses(tmp_path, kind):
    ends, whole = detached_file(tmp_path / "ends.h5", 1), detached_file(tmp_path / "whole.h5", 4)
    again, swollen = detached_file(tmp_path / "again.h5", 6), kind | {"limits": "S2_log_R > 0.9"}
    every = compare([ends, whole], "XRB")["rate"]
    assert list(compare([whole, again], swollen)["rate"]) == pytest.approx(list(every))
    with pytest.raises(InputError, match=r"ends.h5 .* step_detached wrote only the end"):
        compare([whole, ends], swollen)


def test_a_target_can_read_the_oneline_table(tmp_path):
    paths = [tmp_path / "a.h5", tmp_path / "b.h5"]
    _, heavy = map(plain_file, paths, (1, 1), (15, 30))
    table = compare(paths, {"kind": "XRB", "limits": "S1_natal_kick_velocity < 100"})
    assert list(table["rate"]) == pytest.approx([heavy, heavy])


def test_models_are_compared_at_each_metallicity_and_else_the_metallicities(tmp_path):
    paths = [tmp_path / model / f"{z}.h5" for model in "ab" for z in (1.0, 0.1)]
    for seed, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        plain_file(path, seed, 15, float(path.stem), n=100)
    table = compare(paths, "XRB")
    assert table[["metallicity", "model"]].to_numpy().tolist() == [
        [z, m] for z in (1, 0.1) for m in "ab"
    ]
    assert list(compare(paths[:2], "XRB")["model"]) == ["1 Zsun", "0.1 Zsun"]


def test_a_target_that_means_two_things_is_refused(files):
    ini = ini_for(20, {"heavy": {}}, target={"kind": "DCO", "limits": "chirp_mass > 20"})
    Path("apart").mkdir()
    with contextlib.chdir("apart"):
        run_metallicities(ini, Ball)
    with pytest.raises(InputError, match=r"DCO means.*chirp_mass"):
        compare([SMALL, f"apart/heavy/{NAME}"])


def test_other_ranges_need_a_choice_of_mass(files):
    for path, lowest in (SMALL, 7.0), (OTHER_SEED, 20.0):
        settings = pd.read_hdf(path, "ini_parameters").assign(primary_mass_min=lowest)
        settings.to_hdf(path, key="ini_parameters")
    with pytest.raises(InputError, match=r"primary_mass_min is 7\.0 for small and 20\.0"):
        compare([SMALL, OTHER_SEED])
    assert len(compare([SMALL, OTHER_SEED], per="simulated")) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([SMALL], "two population files"),
        ([SMALL, SMALL], "named twice"),
        ([SMALL, "absent.h5"], "no file"),
        ([SMALL, LARGE, "--reference", "smal"], "Did you mean 'small'"),
        ([SMALL, LARGE, "--target", "BBH"], "within its target"),
        ([SMALL, LARGE, "--table", SMALL], "also an input"),
    ],
)
def test_the_command_names_a_mistake(files, capsys, arguments, message):
    assert main(["compare", *arguments]) == 1
    assert message in capsys.readouterr().err


def test_the_command_prints_saves_and_draws(files, capsys):
    assert main(["compare", SMALL, LARGE, "--table", "rates.csv"]) == 0
    table = pd.read_csv("rates.csv")
    assert f"{table['ratio'][1]:.3g} ({table['ratio_low'][1]:.3g}" in capsys.readouterr().out
    assert Path("comparison.png").stat().st_size
    _, ratios = plot_comparison(table, Figure()).axes
    assert ratios.collections[0].get_segments()[1][:, 0] == pytest.approx(
        table.loc[1, ["ratio_low", "ratio_high"]].to_numpy(float)
    )


def test_the_benchmark_tells_the_three_kinds_of_draws_apart():
    table = variants.coverage(200, 2)
    assert set(table.index.get_level_values("draws")) == {"paired", "same seed", "separate"}
    assert table["covered"].mean() > 0.9
