"""One run of the sampler, divided among tasks that meet only in a folder.

The run's generations lie in the folder. A task claims the next few draws, evolves them and
leaves their outcomes there; whichever task finds the last generation used up draws the next,
from all outcomes so far. Weights are fixed by a draw's place in the run, not by its task, so
they are unbiased in whatever order the tasks run.
"""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
from filelock import FileLock

from posydon_sampling.draws.record import Draws, Record
from posydon_sampling.studies.study import Study
from posydon_tracks.base.errors import InputError
from posydon_tracks.base.hdf5 import read_versioned, write_versioned

Table = TypeVar("Table", bound=Draws)

FORMAT_VERSION = 1
_LEDGER_SCALARS = ("fingerprint", "seed", "n", "n_tasks", "spent")
# A claim is this share of its task's draws, or of those it has finished if that is more.
SMALLEST_CLAIM, CLAIM_GROWTH = 0.01, 0.1


@dataclasses.dataclass
class _Ledger:
    """Who has which draws. It is read and replaced under the folder's lock."""

    fingerprint: str
    seed: int
    n: int
    n_tasks: int
    spent: float = 0.0  # The sum of the shares of all generations so far.
    ends: list[int] = dataclasses.field(default_factory=list)  # Of each generation.
    claims: np.ndarray = dataclasses.field(default_factory=lambda: np.empty((0, 3), np.int64))
    """Rows of task, first draw and end."""

    @classmethod
    def read(cls, path: Path) -> "_Ledger":
        with read_versioned(path, "sampling ledger", FORMAT_VERSION) as file:
            scalars = {name: file.attrs[name] for name in _LEDGER_SCALARS}
            return cls(**scalars, ends=file["ends"][()].tolist(), claims=file["claims"][()])

    def write(self, path: Path) -> None:
        with write_versioned(path, "sampling ledger", FORMAT_VERSION) as file:
            for name in _LEDGER_SCALARS:
                file.attrs[name] = getattr(self, name)
            file["ends"], file["claims"] = np.array(self.ends, np.int64), self.claims

    @property
    def position(self) -> int:
        return int(self.claims[-1, 2]) if len(self.claims) else 0


class SharedRun:
    """One task's part in a run that several tasks share.

    Parameters
    ----------
    study : Study
        Afterwards `study` has the seed of the task that came first.
    batches : Path
        Where the tasks' output waits for the merge. Its absence means that a new run begins,
        and its presence that this task joins or rescues one. What the tasks share lies beside it.
    task, n_tasks : int
    """

    def __init__(self, study: Study, batches: Path, task: int, n_tasks: int) -> None:
        self._task = task
        self.n_draws = study.n // n_tasks + (task < study.n % n_tasks)
        self._folder = batches.with_name(f"{batches.name}_shared")
        self._folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self._folder / "lock")
        self._ledger = self._folder / "ledger.h5"
        self._told: list[Record] = []
        with self._lock:
            if not (batches.exists() and self._ledger.exists()):
                self._begin(study, batches, n_tasks)
            ledger = _Ledger.read(self._ledger)
        if (ledger.fingerprint, ledger.n, ledger.n_tasks) != (study.fingerprint, study.n, n_tasks):
            raise InputError(
                f"{batches} belongs to a run with other settings or another number of tasks. "
                "Restore the ini file to rescue that run, or remove the folder to start afresh."
            )
        self.study = dataclasses.replace(study, seed=int(ledger.seed))
        self._earlier_claims = ledger.claims[ledger.claims[:, 0] == task, 1:].tolist()

    def __iter__(self) -> Iterator[Draws]:
        """Yield this task's draws, a few at a time; a rescued task first repeats its own."""
        n_done = 0
        while n_done < self.n_draws:
            wanted = max(1, round(SMALLEST_CLAIM * self.n_draws), round(CLAIM_GROWTH * n_done))
            with self._lock:
                ledger = _Ledger.read(self._ledger)
                if self._earlier_claims:
                    start, end = self._earlier_claims.pop(0)
                else:
                    start, end = self._claim(ledger, min(wanted, self.n_draws - n_done))
            number = int(np.searchsorted(ledger.ends, start, side="right"))
            first = ledger.ends[number - 1] if number else 0
            yield _read(Draws, self._generation_path(number), slice(start - first, end - first))
            n_done += end - start

    def tell(self, record: Record) -> None:
        """Publish the outcomes of draws; the task's first ones replace any from before."""
        self._told = [Record.join([*self._told, record])]
        with self._lock:
            _write(self._told[0], self._folder / f"task_{self._task}.h5")

    def _begin(self, study: Study, batches: Path, n_tasks: int) -> None:
        if any(batches.glob("*evolution.*")):
            raise InputError(
                f"{batches} holds output of an earlier run, whose folder {self._folder.name} is "
                "missing. Bring that back to rescue the run, or remove the output to start afresh."
            )
        for pattern in ("task_*.h5", "generation_*.h5"):
            for path in self._folder.glob(pattern):
                path.unlink()
        _Ledger(study.fingerprint, study.seed, study.n, n_tasks).write(self._ledger)
        batches.mkdir(exist_ok=True)

    def _claim(self, ledger: _Ledger, count: int) -> tuple[int, int]:
        start = ledger.position
        if start == max(ledger.ends, default=0):
            generation = self._draw_generation(ledger)
            _write(generation, self._generation_path(len(ledger.ends)))
            ledger.ends.append(start + len(generation))
            ledger.spent += generation.shares.sum()
        end = min(start + count, ledger.ends[-1])
        ledger.claims = np.vstack([ledger.claims, [self._task, start, end]])
        ledger.write(self._ledger)
        return start, end

    def _draw_generation(self, ledger: _Ledger) -> Draws:
        number, start = len(ledger.ends), ledger.position
        records = [_read(Record, path) for path in self._folder.glob("task_*.h5")]
        # Draws still being evolved have taught nothing, so the forecast leaves them out.
        n_pending = start - sum(map(len, records))
        sampler = self.study.new_sampler(1 + number, first_n=self.study.n - n_pending)
        if records:
            known = Record.join(records)
            known = known[np.argsort(known.index)]
            sampler.teach(known, known.hits, known.failed, known.closeness, known.likelihood)
        draws = sampler.ask(self.study.n - start, share=1.0)
        share = sampler.next_share(len(draws), start - n_pending, ledger.spent - n_pending)
        return Draws(
            start + draws.index,
            draws.points,
            share * draws.weights,
            share * draws.shares,
            np.full(len(draws), number),
        )

    def _generation_path(self, number: int) -> Path:
        return self._folder / f"generation_{number}.h5"


def _write(table: Draws, path: Path) -> None:
    with write_versioned(path, "sampling record", FORMAT_VERSION) as file:
        for field in dataclasses.fields(table):
            file[field.name] = getattr(table, field.name)


def _read(kind: type[Table], path: Path, rows: slice = slice(None)) -> Table:
    with read_versioned(path, "sampling record", FORMAT_VERSION) as file:
        return kind(*(file[field.name][rows] for field in dataclasses.fields(kind)))
