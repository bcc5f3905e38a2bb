import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from posydon_sampling import Result, plots
from posydon_sampling.commands import main
from posydon_sampling.run.draw_queue import SingleJob
from tests.sampling.populations import oneline_table, simulate_run, toy_config, write_population


@pytest.fixture(scope="module")
def oneline():
    config = toy_config(settings={"method": "stroopwafel"}, number_of_binaries=300)
    return oneline_table(config, simulate_run(SingleJob(config)))


def test_convergence_ends_at_the_estimate_and_its_interval():
    rng = np.random.default_rng(0)
    result = Result(rng.random((900, 1)), rng.random(900) < 0.2, rng.uniform(0.5, 1.5, 900))
    ax = plots.plot_convergence(result, Figure().subplots())
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(result.rate)
    draws, edges = ax.collections[0].get_paths()[0].vertices.T
    assert np.unique(edges[draws == 900]) == pytest.approx(result.rate_interval)


def test_the_corner_plot_is_weighted():
    values = pd.DataFrame({"x": np.linspace(0, 1, 2001), "y": np.linspace(5, 6, 2001)})
    grid = plots.plot_corner(values, values["x"], Figure().subplots(2, 2))
    median, low, high = map(float, re.findall(r"[\d.]+", grid[0, 0].get_title()))
    assert [low, median, high] == pytest.approx(np.sqrt([0.05, 0.5, 0.95]), abs=2e-3)
    assert grid[0, 0].texts[0].get_text() == "1,500 effective binaries"


def test_a_gap_in_one_column_does_not_shift_the_range_of_another():
    values = pd.DataFrame({"x": np.linspace(0, 1, 1001)}).assign(y=lambda t: t["x"][t["x"] > 0.5])
    grid = plots.plot_corner(values, np.ones(1001), Figure().subplots(2, 2))
    assert [grid[i, i].get_title().split()[0] for i in (0, 1)] == ["0.5", "0.75"]


def test_a_corner_plot_of_three_effective_hits_gives_no_range():
    values = pd.DataFrame({"x": np.linspace(0, 1, 200)})
    weights = np.r_[np.ones(3), np.full(197, 1e-6)]
    (panel,) = plots.plot_corner(values, weights, [[Figure().subplots()]]).flat
    assert not re.search(r"\d", panel.get_title())
    assert panel.texts[0].get_text() == "3.0 effective binaries"


def test_the_report_prints_the_rate_and_draws_two_pictures(oneline, tmp_path, capsys):
    path = write_population(tmp_path / "p.h5", oneline)
    assert main(["report", str(path), "-o", str(tmp_path / "run.png")]) == 0
    rate = oneline["sampling_weight"][oneline["sampling_hit"]].sum() / len(oneline)
    assert f"{rate:.4g}" in capsys.readouterr().out
    assert {file.name for file in tmp_path.glob("*.png")} == {"run.png", "run_progenitors.png"}


def test_several_targets_are_never_mixed_in_one_posterior(oneline, tmp_path):
    first_is_empty = pd.concat(
        [pd.Series(False, oneline.index, name="sampling_hit_GRB"), oneline], axis=1
    )
    path = write_population(tmp_path / "p.h5", first_is_empty)
    assert main(["report", str(path), "-o", str(tmp_path / "first.png")]) == 0
    assert main(["report", str(path), "-o", str(tmp_path / "dco.png"), "--target", "DCO"]) == 0
    assert [file.name for file in tmp_path.glob("*_progenitors.png")] == ["dco_progenitors.png"]


def test_a_run_without_hits_gets_an_upper_limit_and_no_corner_plot(oneline, tmp_path, capsys):
    misses = oneline.assign(sampling_hit=False, sampling_hit_DCO=False)
    path = write_population(tmp_path / "p.h5", misses)
    assert main(["report", str(path), "-o", str(tmp_path / "run.png")]) == 0
    assert "95% confidence" in capsys.readouterr().out
    assert [file.name for file in tmp_path.glob("*.png")] == ["run.png"]


def test_a_selection_of_the_hits_is_reported_as_one(oneline, tmp_path, capsys):
    path = write_population(tmp_path / "p.h5", oneline[oneline["sampling_hit"]], oneline)
    assert main(["report", str(path), "-o", str(tmp_path / "run.png")]) == 0
    assert "selection" in capsys.readouterr().out


def test_an_unknown_target_is_named_and_nothing_is_drawn(oneline, tmp_path, capsys):
    path = write_population(tmp_path / "p.h5", oneline)
    assert main(["report", str(path), "--target", "dco", "-o", str(tmp_path / "run.png")]) == 1
    assert "Did you mean 'DCO'" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [path]
