"""Variants in POSYDON: a draw is one binary for as long as its variants treat it alike.

It is copied before a step that differs. Copies that come out the same, as a black hole does
under other kicks for neutron stars, go on as one again.
"""

import copy
import logging
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from posydon.binary_evol.binarystar import BinaryStar
from posydon.binary_evol.simulationproperties import SimulationProperties

from posydon_sampling.core.record import Draws
from posydon_sampling.plugin.loading import load_variants
from posydon_sampling.plugin.simulator import PosydonSimulator
from posydon_sampling.run.side_by_side import SideBySide, renumbered
from posydon_sampling.run.simulator import Outcomes
from posydon_sampling.run.streams import Bookmark
from posydon_sampling.run.variants import same_steps
from posydon_tracks.ini.file import HOOKS
from posydon_tracks.ini.imports import imports

logger = logging.getLogger(__name__)

_NOT_OF_THE_BINARY = ("properties", "step_times")
_IMMUTABLE = {float, np.float64, np.float32, int, np.int64, bool, np.bool_, str, type(None)}


@dataclass
class _Branch:
    """A binary that waits between two steps, and the variants that it stands for.

    Before its birth it has no `binary`, and after its end no `random_numbers`.
    """

    variants: list[int]
    binary: Any = None
    n_steps: int = 0
    random_numbers: Bookmark | None = None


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
                for branch in self._evolve(draws.points[row], int(draw), wanted):
                    holds_for.append([one in branch.variants for one in range(n_variants)])
                    yield branch.binary

        # All variants judge and save a binary alike, so that too is done once for each branch.
        outcomes = self._posydon[0].outcomes(binaries())
        first_row = outcomes.summary["index"] * n_variants
        masks = enumerate(np.transpose(holds_for))
        return Outcomes.join([renumbered(outcomes, first_row + k, mask) for k, mask in masks])

    def _evolve(self, point: np.ndarray, index: int, variants: list[int]) -> Iterator[_Branch]:
        """Yield each way in which one draw ends."""
        kinds: dict[int, list[int]] = {}
        for one in variants:
            kind = one if self._has_users_hook else self._posydon[one].prunes
            kinds.setdefault(kind, []).append(one)
        waiting = list(map(_Branch, kinds.values()))
        while waiting:
            parts, paused = self._split(waiting.pop()), list[_Branch]()
            for part in parts:
                if part.binary is None:
                    part.binary = self._posydon[0].source.draw(point, index)
                if misled := self._advance(part, one_step=len(parts) > 1):
                    waiting.append(_Branch(misled))
                if part.random_numbers is None:
                    yield part
                elif twin := next((other for other in paused if _is_same(other, part)), None):
                    twin.variants += part.variants
                else:
                    paused.append(part)
            waiting += paused

    def _split(self, branch: _Branch) -> list[_Branch]:
        """Return a branch for each version of the step that is next."""
        if branch.binary is None:
            return [branch]
        step, left, parts = branch.binary.get_next_step_name(), branch.variants, []
        while left:
            others = [one for one in left[1:] if step in self._differences[left[0]][one]]
            parts.append(replace(branch, variants=[one for one in left if one not in others]))
            left = others
        try:
            for part in parts[1:]:
                part.binary = _copied(branch.binary)
        except TypeError:  # A user's step has left something like an open file on it.
            return [parts[0], *(_Branch(part.variants) for part in parts[1:])]
        return parts

    def _advance(self, branch: _Branch, one_step: bool) -> list[int]:
        """Evolve under the first variant, to the end or to a step in which another differs.

        Return the variants that have to start again, because they differ in the flow chart or in
        a step that another step has looked at.
        """
        first, *others = branch.variants
        simulator, differences = self._posydon[first], self._differences[first]
        properties = simulator.population.population_properties
        watch = _Watch(branch, set().union(*(differences[one] for one in others)), one_step)
        if branch.random_numbers is not None:
            simulator.source.return_to(branch.random_numbers)
        branch.binary.properties = _WatchedProperties(properties, watch)
        simulator.finish(branch.binary)
        branch.binary.properties = properties
        misled = [one for one in others if differences[one] & watch.names_read]
        branch.variants = [one for one in branch.variants if one not in misled]
        branch.n_steps += watch.n_steps
        branch.random_numbers = simulator.source.bookmark() if watch.has_paused else None
        return misled


class _Watch:
    """Follows one call of ``evolve``: it pauses before a `differing` step, or after `one_step`."""

    def __init__(self, branch: _Branch, differing: set[str], one_step: bool) -> None:
        self.branch, self._differing, self._one_step = branch, differing, one_step
        self.names_read: set[str] = set()
        self.n_steps, self.has_paused = 0, False

    def end_states(self, properties: SimulationProperties) -> list[str]:
        """POSYDON asks for these before each step; the binary's own state pauses it."""
        binary, ends = self.branch.binary, vars(properties)["end_states"]
        is_due = (self._one_step or bool(self._differing)) and (
            binary.get_next_step_name() in self._differing or (self._one_step and self.n_steps > 0)
        )
        # POSYDON would not take up again a binary that is past the time limit.
        can_go_on = binary.state not in ends and not binary.time > properties.max_simulation_time
        self.has_paused = is_due and can_go_on
        return [binary.state] if self.has_paused else list(ends)


class _WatchedProperties(SimulationProperties):
    """The same `properties`, with which a binary evolves in parts as it would in one go."""

    __slots__ = ("_watch",)

    def __init__(self, properties: SimulationProperties, watch: _Watch) -> None:
        self.__dict__, self._watch = vars(properties), watch  # type: ignore[misc]

    def __getattribute__(self, name: str) -> Any:
        watch, value = super().__getattribute__("_watch"), super().__getattribute__(name)
        watch.names_read.add(name)
        if name == "max_n_steps_per_binary" and value is not None:
            return value - watch.branch.n_steps
        return watch.end_states(self) if name == "end_states" else value

    def pre_evolve(self, binary: BinaryStar) -> BinaryStar:
        return binary if self._watch.branch.random_numbers else super().pre_evolve(binary)

    def pre_step(self, binary: BinaryStar, step_name: str) -> BinaryStar:
        self._watch.n_steps += 1
        return super().pre_step(binary, step_name)

    def post_evolve(self, binary: BinaryStar) -> BinaryStar:
        return binary if self._watch.has_paused else super().post_evolve(binary)


def _is_same(one: _Branch, other: _Branch) -> bool:
    """Say whether two binaries agree in all but the clock, and so do their random numbers."""

    def content(branch: _Branch) -> bytes:
        own = {k: v for k, v in vars(branch.binary).items() if k not in _NOT_OF_THE_BINARY}
        return pickle.dumps((own, branch.n_steps, branch.random_numbers))

    orbits = (repr((b.binary.state, b.binary.orbital_period, b.binary.V_sys)) for b in (one, other))
    try:
        return len(set(orbits)) == 1 and content(one) == content(other)
    except (pickle.PicklingError, TypeError, AttributeError):
        return False


def _copied(binary: BinaryStar) -> BinaryStar:
    """Return a deep copy of all but the steps; histories of plain values go at once."""
    done = {id(one): one for one in (binary.properties, *vars(binary.properties).values())}
    for part in (binary, binary.star_1, binary.star_2):
        for value in vars(part).values():
            if type(value) is list and _IMMUTABLE.issuperset(map(type, value)):
                done[id(value)] = value.copy()
            elif type(value) in _IMMUTABLE:
                done[id(value)] = value
    return copy.deepcopy(binary, done)
