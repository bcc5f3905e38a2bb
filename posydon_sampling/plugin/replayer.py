"""POSYDON evolving each binary as the run did, then densely along the same steps."""

import logging

import numpy as np
import pandas as pd
from posydon.binary_evol.binarystar import BinaryStar

from posydon_sampling.draws.record import Draws
from posydon_sampling.driver.fates import repeats, same_end
from posydon_sampling.driver.simulator import Outcomes
from posydon_sampling.plugin.retracing import Player, Recorder
from posydon_sampling.plugin.rows import binary_rows
from posydon_sampling.plugin.simulator import PosydonSimulator
from posydon_sampling.studies.study import Study
from posydon_tracks.base.errors import InputError
from posydon_tracks.ini import IniFile

logger = logging.getLogger(__name__)


class Replayer:
    """An `Evolver` of the ``oneline`` `rows` of a population, which draws name by position."""

    def __init__(self, original: IniFile, dense: IniFile, study: Study, rows: pd.DataFrame) -> None:
        self._plain, self._dense = PosydonSimulator(original, study), PosydonSimulator(dense, study)
        self._ini_name, self._rows = original.name, rows

    def load(self) -> None:
        self._plain.load()
        self._dense.load(beside=self._plain)
        recorder = Recorder(self._plain.population.RNG)
        self._plain.add_hook(recorder)
        self._dense.add_hook(Player(self._dense.population.RNG, recorder))

    def simulate(self, draws: Draws) -> Outcomes:
        return self._dense.outcomes(map(self._replay, draws.points, draws.index))

    def abandon(self, draws: Draws, reason: str) -> Outcomes:
        row = self._rows.iloc[draws.index[0]]
        if not row["FAILED"]:
            raise InputError(f"Binary {row.name} could not be replayed: {reason}.")
        return self._dense.abandon(draws, reason)

    def _replay(self, point: np.ndarray, position: int) -> BinaryStar:
        row = self._rows.iloc[position]
        draw = point, row["sampling_index"], row["sampling_seed"]
        plain = self._plain.evolve(*draw)
        kicks = plain.star_1.natal_kick_velocity, plain.star_2.natal_kick_velocity
        if not (row["FAILED"] or repeats(binary_rows(plain), kicks, row)):
            raise InputError(
                f"Binary {row.name} does not evolve as it did. The steps of {self._ini_name}, the "
                "grids or POSYDON differ from the run's."
            )
        binary = self._dense.evolve(*draw)
        if binary.state != plain.state or not same_end(binary_rows(binary), binary_rows(plain)):
            logger.warning(
                "Binary %d keeps the run's own rows, since a dense history would end otherwise. "
                "That happens when POSYDON's own step stops a binary inside a grid; a run with "
                "`posydon-tracks enable` avoids it.",
                row.name,
            )
            binary = plain
        binary.index = position
        return binary
