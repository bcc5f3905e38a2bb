"""What a replay makes of a stock file, with a made-up evolution in place of POSYDON."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.toy_posydon import toy_ini
from benchmarks.toy_stock_file import write_stock_file
from posydon_sampling.replays.replay import ReplayPlan
from posydon_sampling.replays.replay_check import DIFFERS, IS_STOCK, KEEPS_STATES, flags_of
from posydon_sampling.run.population_file import write_population
from posydon_sampling.run.simulator import Outcomes, summary_type
from posydon_tracks import InputError, weights_per_solar_mass

N = 300


def merges(points):
    return points[:, 0] > 0.9


def change(path, key, function):
    function(pd.read_hdf(path, key)).to_hdf(path, key=key, format="table")


@pytest.fixture
def stock(tmp_path):
    write_stock_file(path := tmp_path / "stock.h5", N, merges, seed=1)
    change(path, "oneline", lambda table: table.assign(time_i=0.0, eccentricity_i=0.0))
    toy_ini().write(tmp_path / "params.ini")
    return path


class Newborn:
    """Gives back the binaries as they are born."""

    differs = False

    def __init__(self, ini, config, rows, stock_grids):
        self.prior = config.prior

    def load(self):
        pass

    def simulate(self, draws):
        summary = np.zeros(1, summary_type(1))
        summary["index"], summary["n_rows"] = draws.index, 1
        table = pd.DataFrame(self.prior.transform(draws.points)).add_suffix("_i")
        table = table.assign(sampling_xrb_dropped=False, **{DIFFERS: self.differs})
        rows = np.asarray(table.to_records(index=False))
        return Outcomes(summary, rows, rows, np.empty(0, "S1"))


def replayed(source, indices=None, replayer=Newborn, **options):
    plan, output = ReplayPlan(source, indices, None, **options), source.with_name("replay.h5")
    write_population(output, plan.parts(replayer, 1, lambda *_: {}), plan.tables, {}, None)
    return output


@pytest.mark.parametrize("n_planned", [N, N // 3], ids=["one run", "three joined"])
def test_chosen_binaries_keep_their_indices_and_weights(stock, n_planned):
    change(stock, "ini_parameters", lambda table: table.assign(number_of_binaries=n_planned))
    output = replayed(stock, [250, 5])
    found = weights_per_solar_mass(output)
    pd.testing.assert_series_equal(found, weights_per_solar_mass(stock)[[5, 250]])
    assert list(pd.read_hdf(output, "oneline").filter(like="sampling_")) == [DIFFERS]


def test_a_target_chooses_by_the_saved_rows(stock):
    merged = pd.read_hdf(stock, "history").query("event == 'CO_contact'").index
    assert list(pd.read_hdf(replayed(stock, target=["BHNS", "BNS"]), "oneline").index) == [*merged]


def test_a_part_of_a_list_does_not_pass_for_a_population(stock):
    change(stock, "oneline", lambda table: table.assign(orbital_period_i=10.0))
    with pytest.raises(InputError, match="list of chosen binaries"):
        weights_per_solar_mass(replayed(stock, [1, 2]))


def test_stars_that_a_merger_swapped_are_born_in_their_order(stock):
    born = pd.read_hdf(stock, "oneline")[["S1_mass_i", "S2_mass_i"]]
    swapped = dict(zip(born, born.to_numpy().T[::-1], strict=True))
    states = ["merged", "detached"] * (N // 2)
    change(stock, "oneline", lambda table: table.assign(**swapped, state_f=states))
    again = pd.read_hdf(replayed(stock, [0, 1]), "oneline")
    assert list(again["S1_mass_i"]) == [born["S1_mass_i"][0], born["S2_mass_i"][1]]


def test_a_wrong_ini_is_refused_after_a_few_binaries(stock):
    with pytest.raises(InputError, match="14 binaries, of 14 tried, does not evolve as it did"):
        replayed(stock, replayer=type("Other", (Newborn,), {"differs": True}))
    toy_ini(max_simulation_time=1e8).write(stock.with_name("params.ini"))
    with pytest.raises(InputError, match=r"max_simulation_time was 1\.38e\+10"):
        replayed(stock)


def test_a_file_without_kicks_is_refused(stock):
    change(stock, "oneline", lambda table: table.drop(columns="S2_natal_kick_polar_angle"))
    with pytest.raises(InputError, match="lacks the natal kicks"):
        replayed(stock)


@pytest.mark.parametrize(
    ("changes", "stopped", "expected"),
    [
        ({}, False, (False, True, False)),
        ({"time_f": 3.0}, False, (True, True, False)),
        ({"S1_state_f": "NS"}, False, (True, False, False)),
        ({"S1_state_f": "NS", KEEPS_STATES: False}, False, (True, True, False)),
        ({"FAILED": 1, "state_f": "ERR"}, False, (True, False, False)),
        ({"S1_state_f": "NS"}, True, (False, True, True)),
        ({"time_f": 3.0}, True, (True, True, False)),
        ({"S1_state_f": "NS", IS_STOCK: False}, True, (False, False, True)),
    ],
)
def test_only_a_binary_chosen_for_its_fate_keeps_the_files_rows(changes, stopped, expected):
    end = {"time": 2.0, "state": "detached", "S1_state": "BH", "S2_state": "WD"}
    facts = {"FAILED": 0, "sampling_complete": True, IS_STOCK: True, KEEPS_STATES: True}
    row = pd.Series({f"{name}_f": value for name, value in end.items()} | facts | changes)
    history = {name: np.array([value]) for name, value in end.items()}
    assert flags_of(history, [None, None], False, stopped, row) == expected
