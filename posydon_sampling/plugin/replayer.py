"""POSYDON evolving each binary as the run did, then densely along the same steps."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.recfunctions import append_fields
from posydon.binary_evol.binarystar import BINARYPROPERTIES, BinaryStar
from posydon.binary_evol.simulationproperties import EvolveHooks
from posydon.binary_evol.singlestar import STARPROPERTIES

from posydon_sampling.core.record import Draws
from posydon_sampling.plugin.rows import binary_rows
from posydon_sampling.plugin.simulator import PosydonSimulator
from posydon_sampling.replays.replay import DENSE, DIFFERS
from posydon_sampling.replays.replay_check import is_close, repeats, same_end
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.simulator import Outcomes
from posydon_tracks.ini import IniFile

_END_STATES = ("state", "S1_state", "S2_state")


class Replayer:
    """An `Evolver` of the ``oneline`` `rows` of a population, which draws name by position."""

    def __init__(
        self, original: IniFile, dense: IniFile, config: RunConfig, rows: pd.DataFrame
    ) -> None:
        self._plain, self._dense = (
            PosydonSimulator(original, config),
            PosydonSimulator(dense, config),
        )
        self._rows = rows

    def load(self) -> None:
        self._plain.load()
        self._dense.load(beside=self._plain)
        recorder = _StepRecorder(self._plain.population.RNG)
        self._plain.add_hook(recorder)
        self._dense.add_hook(_StepRestorer(self._dense.population.RNG, recorder))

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


class _Snapshot(NamedTuple):
    states: tuple[Any, ...]
    numbers: list[float]
    stream: Any
    values: list[dict[str, Any]]


class _StepRecorder(EvolveHooks):
    """Notes a binary's values and random stream before each step."""

    def __init__(self, generator: np.random.Generator) -> None:
        self._stream = generator.bit_generator
        self.snapshots: list[_Snapshot] = []

    def pre_evolve(self, binary: BinaryStar) -> BinaryStar:
        self.snapshots = []
        return binary

    def pre_step(self, binary: BinaryStar, step_name: str) -> BinaryStar:
        values = [{name: getattr(part, name) for name in names} for part, names in _parts(binary)]
        snapshot = _Snapshot(binary.get_total_state(), _numbers(binary), self._stream.state, values)
        self.snapshots.append(snapshot)
        return binary


class _StepRestorer(EvolveHooks):
    """Puts them back before each step, as long as the binary has come to the same place.

    With extra detached rows POSYDON draws more random numbers, and ends a step on values that
    differ in the last digits, which its matching to single-star tracks then magnifies.
    """

    def __init__(self, generator: np.random.Generator, recorder: _StepRecorder) -> None:
        self._stream, self._recorder = generator.bit_generator, recorder

    def pre_step(self, binary: BinaryStar, step_name: str) -> BinaryStar:
        if not self._recorder.snapshots:
            return binary
        snapshot = self._recorder.snapshots.pop(0)
        self._stream.state = snapshot.stream
        same_states = binary.get_total_state() == snapshot.states
        if same_states and is_close(_numbers(binary), snapshot.numbers).all():
            for (part, _), values in zip(_parts(binary), snapshot.values, strict=True):
                vars(part).update(values)
        return binary

    def post_step(self, binary: BinaryStar, step_name: str) -> BinaryStar:
        # POSYDON names only the first of a step's rows.
        if hasattr(binary, "step_names"):
            binary.step_names = [name or step_name for name in binary.step_names]
        return binary


def _parts(binary: BinaryStar) -> list[tuple[Any, list[str]]]:
    stars = binary.star_1, binary.star_2
    return [(binary, BINARYPROPERTIES), *((star, STARPROPERTIES) for star in stars)]


def _numbers(binary: BinaryStar) -> list[float]:
    return [binary.time, binary.orbital_period, binary.star_1.mass, binary.star_2.mass]
