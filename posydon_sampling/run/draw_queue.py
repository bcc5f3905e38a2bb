"""The sampler as POSYDON's own loop needs it: one draw at a time, each judged before the next."""

import logging
from collections.abc import Iterator
from typing import Any

from posydon_sampling.core.record import Draws, Record
from posydon_sampling.core.result import Result
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.job_array import ArrayTask
from posydon_sampling.run.progress import Progress
from posydon_sampling.targets import Verdict
from posydon_tracks.common.populations.tally import tally_columns

logger = logging.getLogger(__name__)

_DRAWS_AT_ONCE = 1000


class SingleJob:
    """A run that one process draws alone; the counterpart of `ArrayTask`."""

    def __init__(self, config: RunConfig) -> None:
        self.config, self.n_draws = config, config.n
        self._sampler = config.new_sampler()
        self.tally = 0, 0.0  # The draws and their mass, to the end of the generation last yielded.

    def __iter__(self) -> Iterator[Draws]:
        while not self._sampler.done:
            generation = self._sampler.ask()
            mass = self.config.prior.total_mass(generation.points)
            self.tally = self.tally[0] + len(generation), self.tally[1] + mass
            for start in range(0, len(generation), _DRAWS_AT_ONCE):
                yield generation[start : start + _DRAWS_AT_ONCE]

    def tell(self, record: Record) -> None:
        """Learn from the outcomes of draws."""
        self._sampler.tell(record, **record.outcomes)

    def result(self) -> Result:
        """Return the estimate from the outcomes so far."""
        return self._sampler.result(self.config.targets.names)


class DrawQueue:
    """Hands out a run's draws singly, gathers their outcomes and reports progress."""

    def __init__(self, run: SingleJob | ArrayTask) -> None:
        self.config = run.config
        self._run, self._chunks = run, iter(run)
        self._draws: Draws
        self._columns: dict[str, Any]
        self._outcomes: list[tuple[Verdict, bool]] = []
        self._progress = Progress(f"{self.config.metallicity:g} Zsun", run.n_draws)

    def ask(self) -> tuple[Any, int, dict[str, Any]]:
        """Return the next draw's point, its position in the run and its columns as a miss."""
        row = len(self._outcomes)
        if row == 0:
            self._draws = next(self._chunks)
            self._columns = self.config.columns(self._draws, self.config.targets.miss())
        columns = {name: values[row] for name, values in self._columns.items()}
        columns |= tally_columns(*self._run.tally)
        return self._draws.points[row], int(self._draws.index[row]), columns

    def tell(self, verdict: Verdict, error: str | None = None) -> None:
        """Take the outcome of the last draw; `error` says why it failed, if it did."""
        progress = self._progress
        self._outcomes.append((verdict, error is not None))
        if len(self._outcomes) == len(self._draws):
            self._run.tell(self.config.record(self._draws, *zip(*self._outcomes, strict=True)))
            self._outcomes = []
            ends_generation = len(self._draws) < _DRAWS_AT_ONCE
            if ends_generation and isinstance(self._run, SingleJob):
                progress.estimate(self._run.result())
        progress.count(verdict.hits[None], [] if error is None else [error])
        progress.show()
        if progress.n_done == self._run.n_draws:
            self._finish()
        elif error is not None:
            self.config.check_failures(progress.n_failed, progress.n_done, progress.commonest_error)

    def _finish(self) -> None:
        progress = self._progress
        progress.close()
        if isinstance(self._run, SingleJob):
            logger.info("%s", self._run.result().summary())
        else:
            counts = progress.n_done, progress.n_hits, progress.n_failed
            logger.info("This task evolved %d binaries: %d hits, %d failed.", *counts)
        if progress.n_failed:
            logger.info("The commonest error: %s", progress.commonest_error)
