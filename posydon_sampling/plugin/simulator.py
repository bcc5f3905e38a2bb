"""POSYDON behind the driver's simulator interface."""

import re
import signal
import traceback
import weakref
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import posydon
from posydon.binary_evol.binarystar import BinaryStar
from posydon.binary_evol.simulationproperties import EvolveHooks
from posydon.popsyn.binarypopulation import BinaryPopulation, saved_ini_parameters
from posydon.popsyn.defaults import default_kwargs
from posydon.utils.common_functions import set_binary_to_failed
from posydon.utils.posydonwarning import Catch_POSYDON_Warnings

from posydon_sampling.core.record import Draws
from posydon_sampling.plugin.binaries import FAILED_WITHOUT_ERROR, BinarySource
from posydon_sampling.plugin.conversion import TEXT_WIDTHS, Converter
from posydon_sampling.plugin.inputs import posydon_inputs
from posydon_sampling.plugin.loading import load_population, unload
from posydon_sampling.plugin.rows import binary_rows
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.pruning import Decision, decide, prunes, unknown_end
from posydon_sampling.run.settings import require_saved_masses
from posydon_sampling.run.simulator import Outcomes, summary_type_of
from posydon_sampling.targets import Targets
from posydon_sampling.targets.user_function import FunctionError
from posydon_tracks.common.errors import TimeOrderError
from posydon_tracks.common.physics.states import CUT_SHORT, ROWS_DROPPED
from posydon_tracks.ini import IniFile

LONGEST_ERROR = 300


class PosydonSimulator:
    """Evolves a run's draws with the steps, hooks and output columns of an ini file."""

    population: BinaryPopulation
    text_widths: Mapping[str, int] = TEXT_WIDTHS

    def __init__(self, ini: IniFile, config: RunConfig) -> None:
        require_saved_masses(*(ini.section(f"SingleStar_{star}_output") for star in (1, 2)))
        self._ini, self._config = ini, config
        self.prunes = prunes(ini, config.settings)
        known = {
            **default_kwargs,
            **config.options,
            "metallicity": config.metallicity,
            "posydon_version": posydon.__version__,
        }
        self.ini_parameters: Mapping[str, Any] = {
            name: known[name] for name in saved_ini_parameters
        }

    @property
    def inputs(self) -> Mapping[str, Any]:
        """What else than the ini file and the user's code decides the outcomes."""
        inputs = posydon_inputs(self._ini.as_dict(), self._config.metallicity)
        return {"pruning": self.prunes, **inputs}

    def load(self) -> None:
        """Load the grids."""
        self.use(load_population(self._ini, self._config))

    def use(self, population: BinaryPopulation, source: BinarySource | None = None) -> None:
        """Take a loaded `population`, and the `source` of another that has the same generator."""
        self.population = population
        weakref.finalize(self, unload, population).atexit = False
        self.source = source or BinarySource(population, self._config)
        self.source.supply_random_numbers(population.population_properties)
        self._converter = Converter(self.population.kwargs)
        if self.prunes:
            properties = self.population.population_properties
            self.add_hook(_Pruning(self._config.targets))
            properties.end_events = [*properties.end_events, CUT_SHORT]

    def add_hook(self, hook: EvolveHooks) -> None:
        """Add a hook after those of the ini file."""
        self.population.population_properties.all_hooks_classes.append(hook)

    def simulate(self, draws: Draws) -> Outcomes:
        """Evolve and judge each draw."""
        return self.outcomes(map(self.evolve, draws.points, draws.index))

    def abandon(self, draws: Draws, reason: str) -> Outcomes:
        """Return each draw as a binary that failed at birth."""
        binaries = list(map(self.source.draw, draws.points, draws.index))
        for binary in binaries:
            _fail(binary, reason)
        return self.outcomes(binaries)

    def evolve(self, point: np.ndarray, index: int, seed: int | None = None) -> BinaryStar:
        """Evolve one draw."""
        return self.finish(self.source.draw(point, int(index), seed))

    def finish(self, binary: BinaryStar) -> BinaryStar:
        """Evolve a binary to its end, recording errors and warnings as POSYDON's own loop does."""
        with Catch_POSYDON_Warnings(record=True, own_registry=True) as caught:
            try:
                binary.evolve()
            except (FunctionError, OSError, MemoryError):
                raise  # Not this binary's fault, so not a miss.
            except Exception as error:
                if self.population.kwargs.get("error_checking_verbose"):
                    traceback.print_exc()
                _fail(binary, f"{type(error).__name__}: {error}")
            signal.alarm(0)
            if caught.got_called():
                binary.warnings = True
            if not self.population.kwargs.get("warnings_verbose"):
                caught.reset_cache()
        if binary.event == "FAILED" and not hasattr(binary, "traceback"):
            binary.traceback = FAILED_WITHOUT_ERROR
        return binary

    def outcomes(self, binaries: Iterable[BinaryStar]) -> Outcomes:
        """Judge evolved binaries and convert them to rows."""
        summaries, onelines, histories, errors = [], [], [], []
        for binary in binaries:
            verdict, complete, xrb_dropped = self._decide(binary)
            failed, stopped = hasattr(binary, "traceback"), binary.event == CUT_SHORT
            if stopped:
                binary.state = f"cut_{binary.state}"
                binary.append_state()
            rows = self._converter.rows(binary, ends_only=not complete)
            oneline = self._converter.oneline(binary, rows)
            if stopped:
                oneline |= unknown_end(rows)
            onelines.append(oneline | {"sampling_xrb_dropped": xrb_dropped})
            # POSYDON builds formation channels from the events, so they have to show the gap.
            if not (complete or stopped) and "event" in rows:
                rows["event"][-1] = ROWS_DROPPED
            histories.append(rows)
            n_rows = len(next(iter(rows.values())))
            parts = (part for part in verdict if part.size)
            summaries.append((binary.index, n_rows, failed, complete, *parts))
            if failed:
                errors.append(_one_line(binary.traceback).encode())
        summary = np.array(summaries, dtype=summary_type_of(self._config.targets))
        return Outcomes(
            summary, *self._converter.tables(onelines, histories), np.array(errors, "S")
        )

    def _decide(self, binary: BinaryStar) -> Decision:
        failed, stopped = hasattr(binary, "traceback"), binary.event == CUT_SHORT
        try:
            return decide(self._config, binary_rows(binary), failed, stopped)
        except TimeOrderError as error:
            _fail(binary, f"{type(error).__name__}: {error}")
            return self._decide(binary)


class _Pruning(EvolveHooks):
    """Ends the evolution of a binary that has hit no target and never will."""

    def __init__(self, targets: Targets) -> None:
        self._targets = targets

    def pre_evolve(self, binary: BinaryStar) -> BinaryStar:
        return self.post_step(binary, None)

    def post_step(self, binary: BinaryStar, step_name: Any) -> BinaryStar:
        is_ending = binary.event in ("END", "FAILED") or binary.get_next_step_name() == "step_end"
        if not is_ending and self._targets.is_lost(binary_rows(binary)):
            binary.event = CUT_SHORT
        return binary


def _one_line(error: str) -> str:
    """Shorten an error, and drop the memory addresses that differ between two runs."""
    return re.sub(r" at 0x\w+", "", " ".join(error.split()))[:LONGEST_ERROR]


def _fail(binary: BinaryStar, reason: str) -> None:
    set_binary_to_failed(binary)
    binary.traceback = reason
