"""Variants in POSYDON: each draw is evolved once, and branches at the first step that differs."""

import copy
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from posydon.binary_evol.binarystar import BinaryStar
from posydon.binary_evol.simulationproperties import SimulationProperties

from posydon_sampling.core.record import Draws
from posydon_sampling.plugin.loading import load_variants
from posydon_sampling.plugin.simulator import PosydonSimulator
from posydon_sampling.run.side_by_side import SideBySide, renumbered
from posydon_sampling.run.simulator import Outcomes
from posydon_sampling.run.variants import same_steps
from posydon_tracks.ini.file import HOOKS
from posydon_tracks.ini.imports import imports

logger = logging.getLogger(__name__)

_IMMUTABLE = {float, np.float64, np.float32, int, np.int64, bool, np.bool_, str, type(None)}


class BranchingVariants(SideBySide):
    """Loads the steps that variants have in common once, and takes a binary through them once."""

    def load(self) -> None:
        self._posydon = cast(list[PosydonSimulator], self.simulators)
        populations = load_variants(self.inis, self.config)
        for position, simulator in enumerate(self._posydon):
            simulator.use(populations[position], self._posydon[0].source if position else None)
        sections = [ini.as_dict() for ini in self.inis.values()]
        steps = {name for one in sections for name in one if "import" in one[name]}
        # Code that reads `kwargs` can see the options of any step.
        self._differences = [
            [{*steps, "kwargs"} - same_steps(one, other) for other in sections] for one in sections
        ]
        hooks = [step for one in sections for step in imports(one) if step.section == HOOKS]
        self._has_users_hook = any(hook.is_users for hook in hooks)
        if self._has_users_hook:
            logger.info(
                "Each variant evolves its binaries from birth, since a hook of your own may "
                "remember the earlier steps."
            )

    def simulate(self, draws: Draws) -> Outcomes:
        n_variants = len(self.simulators)
        index, variant = np.divmod(draws.index, n_variants)
        holds_for: list[list[bool]] = []

        def binaries() -> Iterator[BinaryStar]:
            for draw, row in zip(*np.unique(index, return_index=True), strict=True):
                wanted = variant[index == draw].tolist()
                for binary, alike in self._evolve(draws.points[row], int(draw), wanted):
                    holds_for.append([one in alike for one in range(n_variants)])
                    yield binary

        # All variants judge and save a binary alike, so that too is done once for each branch.
        outcomes = self._posydon[0].outcomes(binaries())
        first_row = outcomes.summary["index"] * n_variants
        masks = enumerate(np.transpose(holds_for))
        return Outcomes.join([renumbered(outcomes, first_row + k, mask) for k, mask in masks])

    def _evolve(
        self, point: np.ndarray, index: int, variants: list[int]
    ) -> Iterator[tuple[BinaryStar, list[int]]]:
        """Yield each way in which one draw evolves, with the variants under which it does so."""
        starts: dict[int, list[int]] = {}
        for one in variants:
            kind = one if self._has_users_hook else self._posydon[one].prunes
            starts.setdefault(kind, []).append(one)
        waiting = [_Start(alike) for alike in starts.values()]
        while waiting:
            start = waiting.pop()
            leader = start.variants[0]
            branch = _Branch(start, self._posydon[leader], self._differences[leader])
            yield branch.evolve(point, index), branch.variants
            waiting += branch.offshoots


class _Start(NamedTuple):
    """Variants that go on together: from birth, or from a `binary` that has taken `n_steps`."""

    variants: list[int]
    binary: BinaryStar | None = None
    n_steps: int = 0
    rewind_random_numbers: Callable[[], None] = lambda: None


class _Branch:
    """A binary under the steps of the first of some variants; the others leave as they differ.

    Parameters
    ----------
    start : _Start
    simulator : PosydonSimulator
        Of the first variant.
    differences : sequence of set of str
        For each variant of the run, the steps in which it differs from the first of these.
    """

    def __init__(
        self, start: _Start, simulator: PosydonSimulator, differences: Sequence[set[str]]
    ) -> None:
        self.start, self.variants = start, start.variants
        self.offshoots: list[_Start] = []
        self.names_read: list[str] = []
        self._simulator, self._differences = simulator, differences
        self._properties = simulator.population.population_properties
        self._n_steps = start.n_steps

    def evolve(self, point: np.ndarray, index: int) -> BinaryStar:
        binary = self.start.binary or self._simulator.source.draw(point, index)
        self.start.rewind_random_numbers()
        binary.properties = _WatchedProperties(self._properties, self)
        self._simulator.finish(binary)
        self._restart_those_misread()
        binary.properties = self._properties
        return binary

    def before_step(self, binary: BinaryStar, step_name: str) -> None:
        # POSYDON has just looked this step up, and has not yet taken it.
        if step_name in self.names_read:
            self.names_read.remove(step_name)
        self._restart_those_misread()
        if leaving := self._remove_those_differing_in([step_name]):
            self.offshoots.append(self._fork(binary, leaving))
        self._n_steps += 1

    def _restart_those_misread(self) -> None:
        """Send back to birth the variants with another flow chart, or step that a step has read."""
        if leaving := self._remove_those_differing_in(self.names_read):
            self.offshoots.append(_Start(leaving))
        self.names_read.clear()

    def _remove_those_differing_in(self, names: list[str]) -> list[int]:
        leaving = [one for one in self.variants[1:] if self._differences[one].intersection(names)]
        self.variants = [one for one in self.variants if one not in leaving]
        return leaving

    def _fork(self, binary: BinaryStar, variants: list[int]) -> _Start:
        # POSYDON takes up no binary that is past the time limit.
        if not self._n_steps or binary.time > self._properties.max_simulation_time:
            return _Start(variants)
        try:
            twin = _copied(binary, [binary.properties, *vars(self._properties).values()])
        except TypeError:  # A user's step has left something like an open file on it.
            return _Start(variants)
        if self._simulator.has_warned():
            twin.warnings = True
        return _Start(variants, twin, self._n_steps, self._simulator.source.bookmark())


class _WatchedProperties(SimulationProperties):
    """The same `properties`, which tell a `branch` what is read of them and when a step begins."""

    __slots__ = ("_branch",)

    def __init__(self, properties: SimulationProperties, branch: _Branch) -> None:
        self.__dict__, self._branch = vars(properties), branch  # type: ignore[misc]

    def __getattribute__(self, name: str) -> Any:
        branch, value = super().__getattribute__("_branch"), super().__getattribute__(name)
        branch.names_read.append(name)
        if name == "max_n_steps_per_binary" and value is not None:
            return value - branch.start.n_steps
        return value

    def pre_evolve(self, binary: BinaryStar) -> BinaryStar:
        return binary if self._branch.start.n_steps else super().pre_evolve(binary)

    def pre_step(self, binary: BinaryStar, step_name: str) -> BinaryStar:
        self._branch.before_step(binary, step_name)
        return super().pre_step(binary, step_name)


def _copied(binary: BinaryStar, shared: list[Any]) -> BinaryStar:
    """Return a deep copy of all but what is `shared`; histories of plain values go at once."""
    done = {id(one): one for one in shared}
    for part in (binary, binary.star_1, binary.star_2):
        for value in vars(part).values():
            if type(value) is list and _IMMUTABLE.issuperset(map(type, value)):
                done[id(value)] = value.copy()
            elif type(value) in _IMMUTABLE:
                done[id(value)] = value
    return copy.deepcopy(binary, done)
