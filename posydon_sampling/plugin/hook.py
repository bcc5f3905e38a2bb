"""The ini hook, which makes a stock POSYDON job evolve the sampler's draws.

POSYDON tells a hook neither the population's options nor that a binary failed, and has no
setting for another source of binaries. So `SamplingHook` wraps ``BinaryPopulation.evolve``;
a population without the hook evolves as before.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ClassVar

from posydon_tracks.plugin.host import require_posydon

require_posydon()

# ruff: noqa: E402
from posydon.binary_evol.binarystar import BinaryStar
from posydon.binary_evol.simulationproperties import EvolveHooks
from posydon.popsyn.binarypopulation import BinaryPopulation

from posydon_sampling.plugin.binaries import FAILED_WITHOUT_ERROR, BinarySource
from posydon_sampling.plugin.job import checked_sections, read_config, this_job
from posydon_sampling.plugin.rows import binary_rows
from posydon_sampling.run.draw_queue import DrawQueue
from posydon_sampling.targets.phases import require_rows
from posydon_tracks.common.errors import TimeOrderError

_stock_evolve = BinaryPopulation.evolve


class SamplingSection:
    """Named by the section's ``import`` key, so that POSYDON passes the section on."""

    DEFAULT_KWARGS: ClassVar[dict[str, Any]] = {}

    def __init__(self, **section: Any) -> None:
        """Do nothing; the hook reads the section from the simulation properties."""


class SamplingHook(EvolveHooks):
    """Importance-samples the population that holds it, as ``[importance_sampling]`` says."""

    def __init__(self) -> None:
        BinaryPopulation.evolve = _evolve
        self._generator: _SampledGenerator | None = None
        self._n_runs = 0

    def post_evolve(self, binary: BinaryStar) -> BinaryStar:
        """Judge a binary that has not failed."""
        if self._generator is not None:
            self._generator.judge(binary)
        return binary

    @contextmanager
    def supply_binaries(
        self, population: BinaryPopulation, arguments: dict[str, Any]
    ) -> Iterator[None]:
        """Supply the binaries of one call of ``population.evolve(**arguments)``."""
        config = read_config(population, arguments, self._n_runs)
        self._n_runs += 1
        population.number_of_binaries = int(population.number_of_binaries)  # Given as 1e6.
        _show_log()
        _ = config.warm_start  # A bad file should be refused before the grids load.
        sections = checked_sections(population)  # Loading takes keys out.
        require_rows(config.targets, sections)
        if not population.population_properties.steps_loaded:
            population.population_properties.load_steps(RNG=population.RNG)
        run = this_job(population, config, sections)
        for options in (population.kwargs, population.manager.kwargs):
            options["orbital_scheme"] = config.options["orbital_scheme"]

        stock = population.manager.binary_generator
        self._generator = _SampledGenerator(population, DrawQueue(run))
        population.manager.binary_generator = self._generator
        try:
            yield
            self._generator.close_draw()
        finally:
            population.manager.binary_generator, self._generator = stock, None


class _SampledGenerator:
    """Stands in for POSYDON's ``BinaryGenerator``."""

    def __init__(self, population: BinaryPopulation, queue: DrawQueue) -> None:
        self.Z_div_Zsun = population.metallicity
        self._queue, self._config = queue, queue.config
        self._source = BinarySource(population, self._config)
        self._binary: BinaryStar | None = None
        self._target_error: Exception | None = None

    def draw_initial_binary(self, index: int, **options: Any) -> BinaryStar:
        self.close_draw()
        point, position, columns = self._queue.ask()
        self._binary = self._source.draw(point, position)
        self._binary.index = index
        self._binary.__dict__.update(columns, sampling_columns=tuple(columns))
        self._verdict = self._config.targets.miss()
        return self._binary

    def judge(self, binary: BinaryStar) -> None:
        if binary.event == "FAILED":
            binary.traceback = FAILED_WITHOUT_ERROR
            return
        try:
            self._verdict = self._config.targets.judge(binary_rows(binary))
        except TimeOrderError:
            raise  # POSYDON fails this one binary.
        except Exception as error:
            # Raised here, POSYDON would take it for a failed binary and go on.
            self._target_error = error
        vars(binary).update(self._config.verdict_columns(self._verdict))

    def close_draw(self) -> None:
        """Tell the sampler what became of the last binary."""
        if self._target_error is not None:
            raise self._target_error
        if self._binary is None:
            return
        if hasattr(self._binary, "traceback"):
            self._queue.tell(self._config.targets.miss(), _error_line(self._binary.traceback))
        else:
            self._queue.tell(self._verdict)


@wraps(_stock_evolve)
def _evolve(population: BinaryPopulation, **arguments: Any) -> None:
    for hook in population.population_properties.all_hooks_classes:
        if isinstance(hook, SamplingHook):
            with hook.supply_binaries(population, arguments):
                return _stock_evolve(population, **arguments)
    return _stock_evolve(population, **arguments)


def _error_line(trace: str) -> str:
    """Return the line of a traceback that names the error."""
    lines = [line for line in trace.splitlines() if line and not line.startswith((" ", "Trace"))]
    return lines[0]


def _show_log() -> None:
    """Give progress a way out, since POSYDON's scripts set up no logging."""
    logger = logging.getLogger("posydon_sampling")
    if not logger.hasHandlers():
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
