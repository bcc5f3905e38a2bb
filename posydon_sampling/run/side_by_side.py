"""The variants of a run, evolved and stored side by side as the rows of one run.

With V variants, row ``draw * V + variant`` is that draw under that variant. Workers and the
checkpoint know only rows, so a binary that crashes under one variant fails under that one alone.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from posydon_sampling.core.record import Draws
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.simulator import Outcomes, Simulator, SimulatorFactory
from posydon_sampling.run.variants import naming_variant
from posydon_tracks.ini import IniFile

_DROPPED = -1


def as_rows(draws: Draws, n_variants: int) -> Draws:
    """Return each draw once for each variant, indexed by row."""
    rows = draws[np.repeat(np.arange(len(draws)), n_variants)]
    variant = np.tile(np.arange(n_variants), len(draws))
    return dataclasses.replace(rows, index=rows.index * n_variants + variant)


def of_variant(outcomes: Outcomes, variant: int, n_variants: int) -> Outcomes:
    """Return the outcomes of one variant's rows, indexed by draw."""
    draw, owner = np.divmod(outcomes.summary["index"], n_variants)
    return renumbered(outcomes, draw, owner == variant)


def renumbered(outcomes: Outcomes, index: np.ndarray, kept: np.ndarray | bool = True) -> Outcomes:
    """Return the `kept` binaries under a new `index`, in its order."""
    summary = outcomes.summary.copy()
    summary["index"] = np.where(kept, index, _DROPPED)
    return dataclasses.replace(outcomes, summary=summary).select(0, index.max(initial=0) + 1)


class SideBySide:
    """An `Evolver` of rows, which hands each to the simulator of its variant.

    Attributes
    ----------
    inis : dict of str to IniFile
        Of each variant, by name.
    simulators : list of Simulator
        In the same order.
    """

    def __init__(
        self, inis: Mapping[str, IniFile], config: RunConfig, new_simulator: SimulatorFactory
    ) -> None:
        self.inis, self.config = dict(inis), config
        self.simulators: list[Simulator] = [new_simulator(ini, config) for ini in inis.values()]

    @property
    def inputs(self) -> dict[str, Mapping[str, Any]]:
        """The `Simulator.inputs` of each variant, by name."""
        found = {}
        for name, simulator in zip(self.inis, self.simulators, strict=True):
            with naming_variant(name):
                found[name] = simulator.inputs
        return found

    def load(self) -> None:
        for simulator in self.simulators:
            simulator.load()

    def simulate(self, draws: Draws) -> Outcomes:
        return self._by_variant(draws, lambda simulator, own: simulator.simulate(own))

    def abandon(self, draws: Draws, reason: str) -> Outcomes:
        return self._by_variant(draws, lambda simulator, own: simulator.abandon(own, reason))

    def _by_variant(self, rows: Draws, evolve: Callable[[Simulator, Draws], Outcomes]) -> Outcomes:
        n_variants, parts = len(self.simulators), []
        index, owner = np.divmod(rows.index, n_variants)
        draws = dataclasses.replace(rows, index=index)
        for variant in np.unique(owner):
            own = evolve(self.simulators[variant], draws[owner == variant])
            parts.append(renumbered(own, own.summary["index"] * n_variants + variant))
        return Outcomes.join(parts)
