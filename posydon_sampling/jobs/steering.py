"""The sampler as POSYDON's own loop needs it: one draw at a time, each judged before the next."""

import logging
from collections.abc import Iterator
from typing import Any

from posydon_sampling.draws.record import Draws, Record
from posydon_sampling.draws.result import Result
from posydon_sampling.jobs.sharing import SharedRun
from posydon_sampling.studies.progress import Progress
from posydon_sampling.studies.study import Study
from posydon_sampling.targets import Verdict
from posydon_tracks.populations.tally import tally_columns

logger = logging.getLogger(__name__)

_DRAWS_AT_ONCE = 1000


class LoneRun:
    """A run that one process draws alone; the counterpart of `SharedRun`."""

    def __init__(self, study: Study) -> None:
        self.study, self.n_draws = study, study.n
        self._sampler = study.new_sampler()
        self.tally = 0, 0.0  # The draws and their mass, to the end of the generation last yielded.

    def __iter__(self) -> Iterator[Draws]:
        while not self._sampler.done:
            generation = self._sampler.ask()
            mass = self.study.prior.total_mass(generation.points)
            self.tally = self.tally[0] + len(generation), self.tally[1] + mass
            for start in range(0, len(generation), _DRAWS_AT_ONCE):
                yield generation[start : start + _DRAWS_AT_ONCE]

    def tell(self, record: Record) -> None:
        """Learn from the outcomes of draws."""
        self._sampler.tell(record, record.hits, record.failed, record.closeness, record.likelihood)

    def result(self) -> Result:
        """Return the estimate from the outcomes so far."""
        return self._sampler.result(self.study.targets.names)


class Steering:
    """Hands out a run's draws singly, gathers their outcomes and reports progress."""

    def __init__(self, run: LoneRun | SharedRun) -> None:
        self.study = run.study
        self._run, self._chunks = run, iter(run)
        self._draws: Draws
        self._columns: dict[str, Any]
        self._outcomes: list[tuple[Verdict, bool]] = []
        self._progress = Progress(f"{self.study.metallicity:g} Zsun", run.n_draws)

    def ask(self) -> tuple[Any, int, dict[str, Any]]:
        """Return the next draw's point, its position in the run and its columns as a miss."""
        row = len(self._outcomes)
        if row == 0:
            self._draws = next(self._chunks)
            self._columns = self.study.columns(self._draws, self.study.targets.miss())
        columns = {name: values[row] for name, values in self._columns.items()}
        columns |= tally_columns(*self._run.tally)
        return self._draws.points[row], int(self._draws.index[row]), columns

    def tell(self, verdict: Verdict, error: str | None = None) -> None:
        """Take the outcome of the last draw; `error` says why it failed, if it did."""
        progress = self._progress
        self._outcomes.append((verdict, error is not None))
        if len(self._outcomes) == len(self._draws):
            self._run.tell(self.study.record(self._draws, *zip(*self._outcomes, strict=True)))
            self._outcomes = []
            ends_generation = len(self._draws) < _DRAWS_AT_ONCE
            if ends_generation and isinstance(self._run, LoneRun):
                progress.estimate(self._run.result())
        progress.count(verdict.hits[None], [] if error is None else [error])
        progress.show()
        if progress.n_done == self._run.n_draws:
            self._finish()
        elif error is not None:
            self.study.check_failures(progress.n_failed, progress.n_done, progress.commonest_error)

    def _finish(self) -> None:
        progress = self._progress
        progress.close()
        if isinstance(self._run, LoneRun):
            logger.info("%s", self._run.result().summary())
        else:
            counts = progress.n_done, progress.n_hits, progress.n_failed
            logger.info("This task evolved %d binaries: %d hits, %d failed.", *counts)
        if progress.n_failed:
            logger.info("The commonest error: %s", progress.commonest_error)
