"""Which phases of a finished history get a track, and the copy's tables, without POSYDON."""

import numpy as np
import pandas as pd
import pytest

from posydon_tracks.common.errors import InputError
from posydon_tracks.common.stores import write_store
from posydon_tracks.filling import phases as outcomes
from posydon_tracks.filling import source
from posydon_tracks.filling.output import Output
from posydon_tracks.filling.source import RowFinder, open_source
from tests.tracks.histories import END, detached, history

ZAMS = {"step_names": "step_HMS_HMS", "time": 1e7, "event": "CC1", "lg_mtransfer_rate": -99.0}
HOLE = {"step_names": "step_SN", "S1_state": "BH", "S1_mass": 10.0}
TO_OVERFLOW = {"step_names": "step_detached", "time": 2e7, "state": "RLO2", "event": "oRLO2"}
XRB = {"step_names": "step_CO_HMS_RLO", "time": 3e7, "event": "CC2"}
HELIUM = {"step_names": "step_CO_HeMS", "S2_state": "stripped_He_Core_He_burning"}
NEAREST_START = {"step_names": "step_HMS_HMS", "time": 15.0, "S1_mass": 21.0}
UNNAMED = {"step_names": np.nan}
FAILURE = {"step_names": "", "state": "ERR", "event": "FAILED"}


def save(path, histories, oneline=None):
    table = pd.concat(histories)
    oneline = (
        pd.DataFrame({"metallicity": 1.0}, table.index.unique()) if oneline is None else oneline
    )
    with pd.HDFStore(path, "w") as store:
        store.append("history", table, index=False)
        store.append("oneline", oneline, index=False)
    return path


def phases_of(path):
    with open_source(path, {}) as population:
        return pd.concat([phases for _, _, phases in population])


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([ZAMS, HOLE, TO_OVERFLOW, XRB, END], ["FILLED", "NO_GRID", "FILLED"]),
        ([NEAREST_START, ZAMS | UNNAMED, END], ["FILLED"]),
        ([NEAREST_START, ZAMS | UNNAMED | {"event": "maxtime"}], ["STOPPED"]),
        ([ZAMS | {"event": "MaxTime_exceeded"}], ["FILLED"]),
        ([ZAMS, FAILURE | {"time": 2e7}, FAILURE], ["FILLED"]),
        ([FAILURE | {"time": 2e7}], []),
        ([ZAMS | {"event": "ROWS_DROPPED_END"}], []),
        ([ZAMS, UNNAMED | {"event": "CUT_SHORT"}], ["FILLED"]),
        ([ZAMS | {"time": 0.0, "event": "redirect_from_ZAMS"}, *detached([1e7])], ["NO_GRID"]),
        ([ZAMS | {"state": "initial_RLOF"}], []),
        ([{"step_names": "step_HMS_HMS", "time": 5e-5}, ZAMS], ["HAS_ROWS"]),
        ([NEAREST_START, UNNAMED | {"time": 1e6}, ZAMS | UNNAMED], ["HAS_ROWS"]),
        ([ZAMS, HOLE, *detached([2e7, 3e7])], ["FILLED", "HAS_ROWS"]),
        ([ZAMS, HOLE, HELIUM | {"time": 2e7}, HELIUM | {"time": 3e7}], ["FILLED"] * 3),
        ([ZAMS | {"time": -1.0}], ["NO_NUMBERS"]),
        ([ZAMS | {"orbital_period": np.nan}], ["NO_NUMBERS"]),
        ([ZAMS, XRB], ["FILLED", "MISFIT"]),
        ([ZAMS, HOLE, XRB], ["FILLED", "MISFIT"]),
    ],
)
def test_each_kind_of_phase_is_told_apart(tmp_path, changes, expected):
    found = phases_of(save(tmp_path / "in.h5", [history(*changes, index=k) for k in (7, 3)]))
    assert found["outcome"].tolist() == 2 * [getattr(outcomes, name) for name in expected]


def test_the_grid_has_the_heavier_or_the_living_star_first(tmp_path):
    lives = [history(ZAMS, HOLE, TO_OVERFLOW, XRB), history(ZAMS, index=1, S2_mass=30.0)]
    found = phases_of(save(tmp_path / "in.h5", lives)).query("outcome == 'filled'")
    assert found["flipped"].tolist() == [False, True, True]


def test_each_phase_has_its_binarys_metallicity_and_only_the_latest_its_class(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(source, "CHUNK_ROWS", 2)
    twice = [ZAMS, HOLE, HELIUM | {"time": 2e7}, HELIUM | {"time": 3e7}]
    oneline = pd.DataFrame(
        {"metallicity": [0.1, 1.0], "interp_class_CO_HeMS": ["no_MT", "stable_MT"]}, [5, 2]
    )
    found = phases_of(
        save(tmp_path / "in.h5", [history(*twice, index=k) for k in (2, 9, 5)], oneline)
    )
    assert found["class"].tolist() == ["", "", "stable_MT", "", "", "", "", "", "no_MT"]
    np.testing.assert_array_equal(found["metallicity"], np.repeat([1.0, np.nan, 0.1], 3))
    assert set(found.query("binary_index == 9")["outcome"]) == {outcomes.NO_METALLICITY}


def test_rows_are_found_in_any_order(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_SEARCH_ROWS", 7)
    order = np.random.default_rng(0).permutation(50)
    with pd.HDFStore(tmp_path / "table.h5") as store:
        store.append("table", pd.DataFrame({"x": 0.0}, order))
        finder = RowFinder(store.get_storer("table").table)
        for wanted in (order[:9], order[40:], np.arange(20), np.array([3, 99])):
            np.testing.assert_array_equal(
                finder.positions(wanted), pd.Index(order).get_indexer(wanted)
            )


def test_the_copy_has_new_rows_in_place_with_their_count_and_all_other_tables(tmp_path):
    old = [history(ZAMS, END, index=k).assign(flag=True, note="né") for k in (4, 1)]
    path = save(tmp_path / "in.h5", old)
    others = {
        "transients/xrb": pd.DataFrame({"time": [1.0]}, [4]),
        "fixed": pd.DataFrame({"a": ["b"]}),
    }
    with pd.HDFStore(path) as store:
        store.append("history_lengths", pd.DataFrame({"length": 3}, [1, 4]), index=False)
        store.append("transients/xrb", others["transients/xrb"], index=False)
        store.put("fixed", others["fixed"])
    with open_source(path, {}) as population, write_store(tmp_path / "out.h5") as store:
        output, ((raw, chunk, _),) = Output(store, population, ["new"]), population
        words = {"S1_state": "stripped_He_Core_He_depleted", "time": np.array([1.0, 2.0]), "new": 5}
        new = output.records(np.array([4, 4]), words)
        output.append(output.records(chunk.index, raw), [(new, np.array([1, 1]))])

    rows = pd.read_hdf(tmp_path / "out.h5", "history")
    pd.testing.assert_frame_equal(rows[rows["new"].isna()].drop(columns="new"), pd.concat(old))
    assert rows["time"].loc[4].tolist() == [0, 1, 2, 1e7, 1e7]
    assert rows["S1_state"].iloc[1] == words["S1_state"]
    assert rows[["event", "S1_mass"]].iloc[1].isna().all()
    others["history_lengths"] = pd.DataFrame({"length": [3, 5]}, [1, 4])
    for name, table in others.items():
        pd.testing.assert_frame_equal(pd.read_hdf(tmp_path / "out.h5", name), table)


@pytest.mark.parametrize(
    ("table", "change", "message"),
    [
        ("history", lambda rows: rows.drop(columns="S2_mass"), "lacks S2_mass"),
        ("history", lambda rows: rows.astype({"state": "category"}), "not as POSYDON saves it"),
        ("history", lambda rows: rows.set_index("state", append=True), "not as POSYDON saves it"),
        ("history", lambda rows: pd.concat([rows, rows]), "share one index"),
        ("history", lambda rows: rows.reset_index(), "do not start at its birth"),
        ("history", lambda rows: rows[rows["event"] != "ZAMS"], "do not start at its birth"),
        ("oneline", lambda rows: rows.rename(columns=str.upper), "metallicity"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused_with_the_cause(tmp_path, table, change, message):
    path = save(tmp_path / "in.h5", [history(ZAMS, END, index=k) for k in (0, 1)])
    change(pd.read_hdf(path, table)).to_hdf(path, key=table, format="table", index=False)
    with pytest.raises(InputError, match=message):
        phases_of(path)
