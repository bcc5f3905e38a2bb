import numpy as np
import pandas as pd
import pytest

from benchmarks.grid_files import write_grid
from benchmarks.toy_grid import toy_runs
from posydon_tracks import TrackInterpolator
from posydon_tracks.commands import main, predict
from posydon_tracks.commands.demo import DATA
from posydon_tracks.common.physics.columns import COLUMNS
from posydon_tracks.common.physics.constants import separation_from_period
from posydon_tracks.interpolation.model.binaries import read_binaries
from tests.full_disk import file_size_limit

BINARIES = np.array([[15.5, 10.25, 50.0], [12.0, 20.0, 700.0], [300.0, 200.0, 10.0]])
CLEAN = "m1,m2,period\n15.5,10.25,50\n12,20,700\n300,200,10\n"
SEPARATIONS = separation_from_period(BINARIES[:, :2].sum(axis=1), BINARIES[:, 2])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("fit") / "model.h5"
    assert main(["fit", str(DATA / "grid.h5"), "-o", str(path)]) == 0
    return path


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ", ").upper(),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "# my sample\n\n" + CLEAN.replace("50\n", "50 # close\n\n,,\n"),
        ",P,name,S2_mass,S1_mass,e\n0,50,a,10.25,15.5,0\n1,7e2,b,20,12,0\n2,10,c,200,300,0.0\n",
        pd.DataFrame({"m_1": BINARIES[:, 0], "m_2": BINARIES[:, 1], "a": SEPARATIONS}).to_csv(),
    ],
)
def test_tables_as_people_save_them_give_the_same_binaries(tmp_path, text):
    (tmp_path / "b.csv").write_bytes(text.encode())
    np.testing.assert_allclose(read_binaries(tmp_path / "b.csv"), BINARIES, rtol=1e-13)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "b.csv is empty"),
        (b"m1,m2,period\n#N/A,10,50\n15,10,50\n", "m1 of binary 0"),
        (b"m1,m2,period\n", "no binaries"),
        (b"m1,q,period\n15,0.5,50\n", "no column for m2"),
        (b"m1,m2,period,P\n15,10,50,60\n", "several columns for period"),
        (b"m1,m2,period\n15,10,50\n15,,50\n", "m2 of binary 1"),
        (b"m1,m2,period\n15,10,-50\n", "'-50'"),
        (b"m1;m2;period\n15,5;10;50\n", "decimal point"),
        (b"m1,m2,period\n15,5,10,50\n", "Expected 3 fields"),
        (b"m1,m2,period,e\n15,10,50,0.3\n", "circular"),
        (b"m1 m2 period Z\n15 10 50 0.02\n15    50 0.02\n", "binary 1 (counting from 0) has fewer"),
        (b"# m1 m2 period\n15 10 50\n", "without a #"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_table_gives_one_message_and_no_output(model, tmp_path, capsys, content, message):
    (tmp_path / "b.csv").write_bytes(content)
    assert (
        main(["predict", str(model), str(tmp_path / "b.csv"), "-o", str(tmp_path / "t.csv")]) == 1
    )
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["b.csv"]


@pytest.mark.parametrize(
    ("output", "message"), [("t.csv", "t.csv"), ("t.h5", "quota full"), (None, "TMPDIR")]
)
def test_a_full_disk_is_named_and_leaves_no_output(model, tmp_path, capsys, output, message):
    (tmp_path / "b.csv").write_text(CLEAN)
    TrackInterpolator.load(model).predict(*BINARIES[0]).thin(0)  # The compiler writes files too.
    inputs = ["predict", model, tmp_path / "b.csv"] if output else ["fit", DATA / "grid.h5"]
    with file_size_limit(3000):
        assert main([*map(str, inputs), "-o", str(tmp_path / (output or "m.h5"))]) == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["b.csv"]


@pytest.mark.parametrize("table", ["oneline", "grid/initial_values"])
def test_no_grid_or_population_is_replaced_by_tracks_or_a_model(model, tmp_path, table):
    (tmp_path / "b.csv").write_text(CLEAN)
    pd.DataFrame({"a": [1]}).to_hdf(precious := tmp_path / "precious.h5", key=table)
    before = precious.read_bytes()
    for inputs in (["predict", model, tmp_path / "b.csv"], ["fit", DATA / "grid.h5"]):
        assert main([*map(str, inputs), "-o", str(precious)]) == 1
    assert precious.read_bytes() == before


@pytest.mark.parametrize("name", ["t.csv", "t.h5"])
def test_predict_writes_what_python_gives(model, tmp_path, monkeypatch, caplog, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(predict, "_BATCH_SIZE", 2)
    (tmp_path / "b.csv").write_text(CLEAN)
    assert main(["predict", str(model), "b.csv", "-o", name]) == 0
    assert "outside_grid: 1 of 3 binaries" in caplog.text
    exactly = {"index_col": "binary_index", "float_precision": "round_trip"}
    written = pd.read_hdf(name) if name == "t.h5" else pd.read_csv(name, **exactly)
    tracks = TrackInterpolator.load(model).predict(*BINARIES.T)
    expected = tracks.to_frame().join(tracks.to_oneline())
    assert written.isna().any(axis=None)
    pd.testing.assert_frame_equal(written, expected, check_exact=True, check_dtype=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "b.csv"], "b.csv"),
        (["-o", "t.xlsx"], "ending"),
        (["-o", "nowhere/t.csv"], "does not exist"),
        (["-o", "t.h5", "--columns", "S1_logL"], "Did you mean 'S1_log_L'"),
        (["-o", "t.csv", "--tolerance", "-1"], "tolerance"),
    ],
)
def test_bad_options_leave_the_folder_as_it_was(
    model, tmp_path, monkeypatch, capsys, options, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "b.csv").write_text(CLEAN)
    assert main(["predict", str(model), "b.csv", *options]) == 1
    assert message in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == [CLEAN]


def test_validate_holds_out_nodes_and_refuses_the_grid_as_its_own_test(tmp_path, capsys):
    grid = str(DATA / "grid.h5")
    assert main(["validate", grid, "-o", str(tmp_path / "errors.csv")]) == 0
    assert "type C" in capsys.readouterr().out
    errors = pd.read_csv(tmp_path / "errors.csv")
    assert len(errors) == 4 * 63 and errors["area"].median() > 1e-5
    assert main(["validate", grid, grid]) == 1
    assert "are nodes of the grid" in capsys.readouterr().err


def test_the_validation_file_of_another_grid_is_refused(tmp_path, capsys):
    grid, runs = (
        str(write_grid(tmp_path / "grid.h5", toy_runs((4, 4, 4)))),
        list(toy_runs((2, 2, 2))),
    )
    heavier = [run._replace(initial=np.multiply(run.initial, 30)) for run in runs]
    compact = [
        run._replace(rows={k: v for k, v in run.rows.items() if COLUMNS[k].table != "history2"})
        for run in runs
    ]
    for others, cause in [(heavier, "lie beyond"), (compact, "compact object")]:
        assert main(["validate", grid, str(write_grid(tmp_path / "other.h5", others))]) == 1
        assert cause in capsys.readouterr().err


def test_a_file_of_the_wrong_kind_is_named_as_such(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "b.csv").write_text(CLEAN)
    assert main(["predict", str(model), "b.csv", "-o", "t.h5"]) == 0
    for arguments, cause in [
        (["fit", ".", "-o", "m.h5"], "is a folder"),
        (["predict", str(DATA / "grid.h5"), "b.csv", "-o", "t.csv"], "run posydon-tracks fit"),
        (["plot", "life", "t.h5", "0"], "tracks from predict"),
        (["xlf", "t.h5", "-o", "x.png"], "a picture goes to --plot"),
    ]:
        assert main(arguments) == 1
        assert cause in capsys.readouterr().err


def test_the_demo_draws_a_picture_from_a_small_grid(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path / "demo.png")]) == 0
    assert (tmp_path / "demo.png").stat().st_size > 50_000
    assert "hr_distance" in capsys.readouterr().out
    assert sum(path.stat().st_size for path in DATA.iterdir()) < 3e6
