"""What a replay takes from a population file, with a made-up evolution in place of POSYDON."""

import numpy as np
import pandas as pd
import pytest

from posydon_sampling.replays.replay import ReplayPlan
from posydon_sampling.replays.replay_check import repeats
from posydon_sampling.run.draw_queue import SingleJob
from posydon_sampling.run.population_file import write_population as write_outcomes
from posydon_sampling.run.simulator import Outcomes, summary_type
from posydon_tracks import weights_per_solar_mass
from tests.sampling.populations import (
    oneline_table,
    sampled_ini,
    simulate_run,
    toy_config,
    write_population,
)

HISTORY = {
    **{name: np.array([1.0, 2.0]) for name in ("time", "S1_mass", "S2_mass")},
    "S1_state": np.array(["NS", "BH"]),
    "S2_state": np.array(["WD", "WD"]),
}


def sampled(seed):
    config = toy_config(number_of_binaries=300, entropy=seed)
    return oneline_table(config, simulate_run(SingleJob(config))).assign(
        time_f=2.0, S1_state_f="BH", S2_state_f="WD", event_f="END", sampling_complete=False
    )


class Echo:
    """Gives back the initial masses, and counts as complete if `HISTORY` repeats the row."""

    def __init__(self, ini, config, rows, stock_grids):
        self.rows = rows

    def load(self):
        pass

    def simulate(self, draws):
        rows = self.rows.iloc[draws.index]
        summary = np.zeros(1, summary_type(1))
        summary["index"], summary["n_rows"] = draws.index, 1
        summary["complete"] = repeats(HISTORY, [None, None], rows.iloc[0])
        masses = np.asarray(rows[["S1_mass_i", "S2_mass_i"]].to_records(index=False))
        return Outcomes(summary, masses, masses, np.empty(0, "S1"))


def replayed(source, indices):
    sampled_ini().write(source.with_name("params.ini"))
    plan, output = ReplayPlan(source, indices, None, 100), source.with_name("replay.h5")
    write_outcomes(output, plan.parts(Echo, 1, lambda *_: {}), plan.tables, {}, None)
    return output


@pytest.mark.parametrize(
    ("seeds", "n_merged", "indices"),
    [([1], 300, [5, 250]), ([1], 150, [5, 140]), ([1], 20, range(20)), ([1, 2], 600, [5, 250])],
    ids=["whole", "merged without tasks", "all of such a merge", "one of two runs"],
)
def test_a_replay_keeps_the_weights_per_solar_mass(tmp_path, seeds, n_merged, indices):
    source = write_population(tmp_path / "p.h5", pd.concat(map(sampled, seeds))[:n_merged])
    expected = weights_per_solar_mass(source, within_target=True)[list(indices)]
    found = weights_per_solar_mass(replayed(source, indices), within_target=True)
    np.testing.assert_allclose(found, expected)


def test_a_binary_repeats_only_with_the_states_and_the_end_in_the_file(tmp_path):
    oneline = sampled(1)
    oneline.loc[1, "S1_state_f"] = "NS"
    oneline.loc[[2, 3], ["time_f", "S1_state_f"]] = 1.0, "NS"
    oneline.loc[3, "event_f"] = "CUT_SHORT"
    output = replayed(write_population(tmp_path / "p.h5", oneline), range(4))
    assert list(pd.read_hdf(output, "oneline")["sampling_complete"]) == [True, False, False, True]
