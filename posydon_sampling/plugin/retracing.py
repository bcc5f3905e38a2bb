"""Hooks that make a second evolution of a binary begin each step as the first one did.

With extra detached rows POSYDON draws more random numbers, and ends a step on values that differ
in the last digits, which its matching to single-star tracks then magnifies.
"""

from typing import Any, NamedTuple

import numpy as np
from posydon.binary_evol.binarystar import BINARYPROPERTIES, BinaryStar
from posydon.binary_evol.simulationproperties import EvolveHooks
from posydon.binary_evol.singlestar import STARPROPERTIES

from posydon_sampling.driver.fates import is_close


class _Moment(NamedTuple):
    states: tuple[Any, ...]
    numbers: list[float]
    stream: Any
    values: list[dict[str, Any]]


class Recorder(EvolveHooks):
    """Notes a binary's values and random stream before each step."""

    def __init__(self, generator: np.random.Generator) -> None:
        self._stream = generator.bit_generator
        self.moments: list[_Moment] = []

    def pre_evolve(self, binary: BinaryStar) -> BinaryStar:
        self.moments = []
        return binary

    def pre_step(self, binary: BinaryStar, step_name: str) -> BinaryStar:
        values = [{name: getattr(part, name) for name in names} for part, names in _parts(binary)]
        moment = _Moment(binary.get_total_state(), _numbers(binary), self._stream.state, values)
        self.moments.append(moment)
        return binary


class Player(EvolveHooks):
    """Puts them back before each step, as long as the binary has come to the same place."""

    def __init__(self, generator: np.random.Generator, recorder: Recorder) -> None:
        self._stream, self._recorder = generator.bit_generator, recorder

    def pre_step(self, binary: BinaryStar, step_name: str) -> BinaryStar:
        if not self._recorder.moments:
            return binary
        moment = self._recorder.moments.pop(0)
        self._stream.state = moment.stream
        same_states = binary.get_total_state() == moment.states
        if same_states and is_close(_numbers(binary), moment.numbers).all():
            for (part, _), values in zip(_parts(binary), moment.values, strict=True):
                vars(part).update(values)
        return binary

    def post_step(self, binary: BinaryStar, step_name: str) -> BinaryStar:
        # POSYDON names only the first of a step's rows.
        if hasattr(binary, "step_names"):
            binary.step_names = [name or step_name for name in binary.step_names]
        return binary


def _parts(binary: BinaryStar) -> list[tuple[Any, list[str]]]:
    return [
        (binary, BINARYPROPERTIES),
        (binary.star_1, STARPROPERTIES),
        (binary.star_2, STARPROPERTIES),
    ]


def _numbers(binary: BinaryStar) -> list[float]:
    return [binary.time, binary.orbital_period, binary.star_1.mass, binary.star_2.mass]
