"""POSYDON evolving each binary as the run did, then densely along the same steps."""

import logging

import numpy as np
import pandas as pd
from posydon.binary_evol.binarystar import BinaryStar

from posydon_sampling.draws.record import Draws
from posydon_sampling.driver.fates import FATE_NUMBERS, FATE_STATES, KICKS, has_row, is_close
from posydon_sampling.driver.simulator import Outcomes
from posydon_sampling.plugin.retracing import Player, Recorder
from posydon_sampling.plugin.rows import binary_rows
from posydon_sampling.plugin.simulator import PosydonSimulator
from posydon_sampling.studies.study import Study
from posydon_tracks.base.errors import InputError
from posydon_tracks.ini import IniFile
from posydon_tracks.physics.columns import swap_stars
from posydon_tracks.physics.states import CUT_SHORT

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
        if not (row["FAILED"] or _repeats(plain, row)):
            raise InputError(
                f"Binary {row.name} does not evolve as it did. The steps of {self._ini_name}, the "
                "grids or POSYDON differ from the run's."
            )
        binary = self._dense.evolve(*draw)
        if not _same_fate(binary, plain):
            logger.warning(
                "Binary %d keeps the run's own rows, since a dense history would end otherwise. "
                "That happens when POSYDON's own step stops a binary inside a grid; a run with "
                "`posydon-tracks enable` avoids it.",
                row.name,
            )
            binary = plain
        binary.index = position
        return binary


def _repeats(binary: BinaryStar, row: pd.Series) -> bool:
    """Say whether a binary has the kicks and the last row that the population file gives it."""
    finished = row.get("event_f", "END" if row["sampling_complete"] else CUT_SHORT) != CUT_SHORT
    last = {name.removesuffix("_f"): value for name, value in row.items() if name.endswith("_f")}
    kicks = [
        is_close(star.natal_kick_velocity, row[name])
        for star, name in zip((binary.star_1, binary.star_2), KICKS, strict=True)
        if pd.notna(row.get(name))
    ]
    history = binary_rows(binary)
    if all(kicks) and has_row(history, last, at_end=finished):
        return True
    # A merger after the cut may have swapped the two stars' whole histories.
    return not finished and has_row(history, {swap_stars(k): v for k, v in last.items()}, False)


def _same_fate(binary: BinaryStar, other: BinaryStar) -> bool:
    history = binary_rows(other)
    last = {name: history[name][-1] for name in (*FATE_NUMBERS, *FATE_STATES)}
    return binary.state == other.state and has_row(binary_rows(binary), last, at_end=True)
