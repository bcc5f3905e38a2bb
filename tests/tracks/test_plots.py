import numpy as np
import pytest
from matplotlib.figure import Figure

from benchmarks.population_file import write_population
from posydon_tracks import InputError, TimeSeries, TrackInterpolator, luminosity_function, plots
from posydon_tracks.commands import main
from posydon_tracks.interpolation.validation import validate
from tests.environment import ROOT
from tests.tracks.histories import END, detached, history, overflow, until_black_hole

GRID, TRUTH = (
    str(ROOT / "posydon_tracks" / "data" / name) for name in ("grid.h5", "validation.h5")
)
SPIKE = overflow([5e8, 5e8 + 100, 5e8 + 200], [-9.0, -3.0, -9.0])
LIFE = history(*until_black_hole(), *detached([2e6, 5e8]), *SPIKE, *detached([1e10]), END)


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def model():
    return TrackInterpolator.fit(GRID, "nearest")


@pytest.fixture(scope="module")
def binary(model):
    return model.grid.initial[model.grid.classes == "stable_MT"][20]


def test_a_brief_spike_gets_room_on_the_age_axis(ax):
    plots.plot_time_series(TimeSeries(LIFE).life(0), "lg_mtransfer_rate", ax)
    x, y = ax.lines[0].get_data()
    assert np.ptp(x[y > -10]) > 0.05 * np.ptp(x)
    labels = [label.get_text() for label in ax.get_xticklabels()]
    assert labels == ["0", "1.0", "500.0000", "500.0002", "10000"]
    assert "/yr" in ax.get_ylabel()


def test_a_phase_without_rows_is_dotted(ax):
    plots.plot_time_series(TimeSeries(LIFE).life(0), "orbital_period", ax, stretch=False)
    (dotted,) = (line for line in ax.lines if line.get_linestyle() == ":")
    assert dotted.get_xdata() == pytest.approx([500, 1e4], rel=1e-5)


def test_a_life_can_be_a_predicted_track(model, binary):
    panels = plots.plot_life(model.predict(*binary).to_frame(), Figure().subplots(4))
    assert panels[0].lines[0].get_ydata()[0] == pytest.approx(binary[0])
    assert panels[3].xaxis_inverted()
    with pytest.raises(InputError, match="one binary"):
        plots.plot_life(model.predict(*np.tile(binary, (2, 1)).T).to_frame(), panels)


def test_a_prediction_stands_among_neighbours_and_truth(model, binary, ax):
    truth = model.grid.tracks(np.flatnonzero(model.grid.has_track)[:1])
    plots.plot_prediction(model, *binary, ax, "time", "S1_mass", truth)
    drawn = {line.get_label(): line.get_ydata() for line in ax.lines}
    assert set(drawn) == {"Grid neighbours", "Predicted", "True"}
    assert drawn["Predicted"] == pytest.approx(model.predict(*binary)["S1_mass"])


def test_the_class_map_names_every_class_and_refuses_a_slice_outside(model, ax):
    plots.plot_classes(model, ax)
    names = {text.get_text().replace(" ", "_") for text in ax.get_legend().get_texts()}
    assert names == set(model.grid.classes)
    with pytest.raises(InputError, match="must lie between"):
        plots.plot_classes(model, ax, mass_ratio=3)


def test_error_curves_are_cumulative_distributions(ax):
    validation = validate(GRID, TRUTH, ["nearest"])
    errors, shares = plots.plot_errors(validation, ax).lines[0].get_data()
    median = validation.summary().loc[("area", "median"), "nearest"]
    assert np.interp(median, errors, shares) == pytest.approx(0.5, abs=0.05)


def test_the_luminosity_function_has_its_unit_even_without_sources(tmp_path, ax):
    table = luminosity_function(write_population(tmp_path / "p.h5", [LIFE]), per="simulated")
    assert plots.plot_luminosity_function(table, ax).get_ylabel().endswith("/yr")
    assert [text.get_text() for text in ax.texts] == ["No X-ray binary"]


def test_each_command_writes_its_picture(tmp_path, monkeypatch, model, binary):
    monkeypatch.chdir(tmp_path)
    model.save("model.h5")
    write_population(tmp_path / "p.h5", [LIFE])
    commands = {
        "life": ["p.h5", "0"],
        "track": ["model.h5", "--binary", *map(str, binary)],
        "classes": ["model.h5"],
        "errors": [GRID, TRUTH, "--methods", "nearest"],
    }
    for name, arguments in commands.items():
        assert main(["plot", name, *arguments]) == 0
        assert (tmp_path / f"{name}.png").stat().st_size > 10_000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["life", "p.h5", "3"], "no binary 3"),
        (["life", "p.h5", "0", "-o", "p.h5"], "picture format"),
        (["life", GRID, "0"], "no history table"),
        (["classes", "p.h5"], "p.h5"),
        (["track", GRID, "--truth", TRUTH, "first"], "N must be"),
    ],
)
def test_a_bad_command_leaves_no_picture(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    population = write_population(tmp_path / "p.h5", [LIFE])
    assert main(["plot", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [population]
