"""POSYDON evolving the binaries of a population again, with rows in every phase."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.lib.recfunctions import append_fields
from posydon.binary_evol.binarystar import BinaryStar
from posydon.binary_evol.simulationproperties import EvolveHooks

from posydon_sampling.core.record import Draws
from posydon_sampling.plugin.rows import binary_rows
from posydon_sampling.plugin.simulator import PosydonSimulator
from posydon_sampling.priors.stored import KICK_PARTS, stored_kicks
from posydon_sampling.replays.replay_check import FLAGS, IS_STOCK, Flags, flags_of
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.simulator import Outcomes
from posydon_tracks.common.physics.states import TIME_LIMIT_EVENTS
from posydon_tracks.common.populations.tables import INITIAL_MASSES
from posydon_tracks.ini import IniFile


class Replayer:
    """An `Evolver` of the ``oneline`` `rows` of a population, which draws name by position.

    `stock_grids` are the sections in which the run had POSYDON's own grid steps.
    """

    def __init__(
        self, ini: IniFile, config: RunConfig, rows: pd.DataFrame, stock_grids: Sequence[str]
    ) -> None:
        self._simulator = PosydonSimulator(ini, config)
        self._rows, self._stock_grids = rows, stock_grids
        self._kicks = _StoredKicks(rows) if rows[IS_STOCK].all() else None

    def load(self) -> None:
        self._simulator.load()
        if self._kicks:
            self._simulator.add_hook(self._kicks)

    def simulate(self, draws: Draws) -> Outcomes:
        return Outcomes.join(list(map(self._replay, draws.points, draws.index)))

    def abandon(self, draws: Draws, reason: str) -> Outcomes:
        failed_before = bool(self._rows["FAILED"].iloc[draws.index[0]])
        flags = Flags(differs=not failed_before, dense=False, stopped=False)
        return _flagged(self._simulator.abandon(draws, reason), flags)

    def _replay(self, point: np.ndarray, position: int) -> Outcomes:
        row = self._rows.iloc[position]
        if self._kicks:
            self._kicks.position = position
        binary = self._simulator.evolve(point, row["sampling_index"], row["sampling_seed"])
        steps = zip(getattr(binary, "step_names", ()), binary.event_history, strict=False)
        stopped = any(n in self._stock_grids and event in TIME_LIMIT_EVENTS for n, event in steps)
        kicks = binary.star_1.natal_kick_velocity, binary.star_2.natal_kick_velocity
        flags = flags_of(binary_rows(binary), kicks, binary.event == "FAILED", stopped, row)
        binary.index = position
        return _flagged(self._simulator.outcomes([binary]), flags)


def _flagged(outcomes: Outcomes, flags: Flags) -> Outcomes:
    columns = [np.full(len(outcomes), flag, bool) for flag in flags]
    oneline = append_fields(outcomes.oneline, FLAGS, columns, usemask=False)
    return dataclasses.replace(outcomes, oneline=oneline)


class _StoredKicks(EvolveHooks):
    """Gives a collapsing star the kick that it had in the row at `position`, if it had one."""

    position = 0

    def __init__(self, rows: pd.DataFrame) -> None:
        self._kicks, self._masses = np.array(stored_kicks(rows)), rows[INITIAL_MASSES].to_numpy()

    def pre_step(self, binary: BinaryStar, step_name: str) -> BinaryStar:
        if binary.event in ("CC1", "CC2"):
            number = int(binary.event[-1]) - 1
            star = (binary.star_1, binary.star_2)[number]
            # A merger, before this collapse or after it, may swap the two stars.
            if star.mass_history[0] != self._masses[self.position, number]:
                number = 1 - number
            for name, value in zip(KICK_PARTS, self._kicks[self.position, number], strict=True):
                setattr(star, name, None if np.isnan(value) else float(value))
        return binary
