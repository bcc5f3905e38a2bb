"""POSYDON evolving each binary as the run did, then densely along the same steps."""

import dataclasses

import numpy as np
import pandas as pd
from numpy.lib.recfunctions import append_fields
from posydon.binary_evol.binarystar import BinaryStar

from posydon_sampling.draws.record import Draws
from posydon_sampling.driver.fates import repeats, same_end
from posydon_sampling.driver.replay import DENSE, DIFFERS
from posydon_sampling.driver.simulator import Outcomes
from posydon_sampling.plugin.retracing import Player, Recorder
from posydon_sampling.plugin.rows import binary_rows
from posydon_sampling.plugin.simulator import PosydonSimulator
from posydon_sampling.studies.study import Study
from posydon_tracks.ini import IniFile

_END_STATES = ("state", "S1_state", "S2_state")


class Replayer:
    """An `Evolver` of the ``oneline`` `rows` of a population, which draws name by position."""

    def __init__(self, original: IniFile, dense: IniFile, study: Study, rows: pd.DataFrame) -> None:
        self._plain, self._dense = PosydonSimulator(original, study), PosydonSimulator(dense, study)
        self._rows = rows

    def load(self) -> None:
        self._plain.load()
        self._dense.load(beside=self._plain)
        recorder = Recorder(self._plain.population.RNG)
        self._plain.add_hook(recorder)
        self._dense.add_hook(Player(self._dense.population.RNG, recorder))

    def simulate(self, draws: Draws) -> Outcomes:
        return Outcomes.join(list(map(self._replay, draws.points, draws.index)))

    def abandon(self, draws: Draws, reason: str) -> Outcomes:
        failed_before = bool(self._rows["FAILED"].iloc[draws.index[0]])
        return _flagged(self._dense.abandon(draws, reason), not failed_before, dense=False)

    def _replay(self, point: np.ndarray, position: int) -> Outcomes:
        row = self._rows.iloc[position]
        draw = point, row["sampling_index"], row["sampling_seed"]
        plain = self._plain.evolve(*draw)
        history = binary_rows(plain)
        kicks = plain.star_1.natal_kick_velocity, plain.star_2.natal_kick_velocity
        differs = plain.event != "FAILED" if row["FAILED"] else not repeats(history, kicks, row)
        binary = self._dense.evolve(*draw)
        if differs:
            # Other digits make as good a binary; other states would change what the file counts.
            dense = not row["sampling_complete"] or _ends_in_states_of(binary, row)
        else:
            # POSYDON's own step stops inside a grid on the nearest run, and a track elsewhere.
            dense = binary.state == plain.state and same_end(binary_rows(binary), history)
        binary = binary if dense else plain
        binary.index = position
        return _flagged(self._dense.outcomes([binary]), differs, dense)


def _ends_in_states_of(binary: BinaryStar, row: pd.Series) -> bool:
    now = binary.state, binary.star_1.state, binary.star_2.state
    return all(
        row.get(f"{name}_f", state) == state for name, state in zip(_END_STATES, now, strict=True)
    )


def _flagged(outcomes: Outcomes, differs: bool, dense: bool) -> Outcomes:
    flags = [np.full(len(outcomes), flag, bool) for flag in (differs, dense)]
    oneline = append_fields(outcomes.oneline, [DIFFERS, DENSE], flags, usemask=False)
    return dataclasses.replace(outcomes, oneline=oneline)
