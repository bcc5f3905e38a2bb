"""One run of the sampler, divided among tasks that meet only in a folder.

The run's generations lie in the folder. A task claims the next few draws, evolves them and
leaves their outcomes there; whichever task finds the last generation used up draws the next,
from all outcomes so far. Weights are fixed by a draw's place in the run, not by its task, so
they are unbiased in whatever order the tasks run.
"""

import dataclasses
import json
import logging
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from posydon_sampling.core.record import FILLERS, Draws, Record
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.inputs import first_change
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.hdf5 import NewerFormatError, read_arrays, read_versioned, write_arrays
from posydon_tracks.common.locks import locked

logger = logging.getLogger(__name__)

Table = TypeVar("Table", bound=Draws)

FORMAT_VERSION = 2
_LEDGER, _RECORD = "sampling ledger", "sampling record"
_LEDGER_SCALARS = ("fingerprint", "seed", "n", "n_tasks", "spent")
# A claim is this share of its task's draws, or of those it has finished if that is more.
SMALLEST_CLAIM, CLAIM_GROWTH = 0.01, 0.1
SECONDS_PER_DRAW = 0.01  # Many times what drawing takes; the other tasks wait for a generation.


@dataclasses.dataclass
class _Ledger:
    """Who has which draws. It is read and replaced under the folder's lock."""

    fingerprint: str
    seed: int
    n: int
    n_tasks: int
    inputs: dict[str, str] = dataclasses.field(default_factory=dict)
    spent: float = 0.0  # The sum of the shares of all generations so far.
    ends: list[int] = dataclasses.field(default_factory=list)  # Of each generation.
    claims: np.ndarray = dataclasses.field(default_factory=lambda: np.empty((0, 3), np.int64))
    """Rows of task, first draw and end."""

    @classmethod
    def read(cls, path: Path) -> "_Ledger":
        read = partial(read_arrays, path, _LEDGER, FORMAT_VERSION)
        ends, claims = read(["ends", "claims"])
        with read_versioned(path, _LEDGER, FORMAT_VERSION) as file:
            if file.attrs["format_version"] == 1:
                facts = {name: file.attrs[name] for name in _LEDGER_SCALARS}
            else:
                facts = json.loads(read(["facts"])[0].tobytes())
        return cls(**facts, ends=ends.tolist(), claims=claims)

    def write(self, path: Path) -> None:
        facts = {name: getattr(self, name) for name in (*_LEDGER_SCALARS, "inputs")}
        text = np.frombuffer(json.dumps(facts, default=int).encode(), np.uint8)
        ends: np.ndarray = np.array(self.ends, np.int64)
        arrays = {"facts": text, "ends": ends, "claims": self.claims}
        write_arrays(path, _LEDGER, FORMAT_VERSION, arrays)

    def mismatch(self, other: "_Ledger") -> str | None:
        """Say why a task that would begin the `other` ledger cannot join this one."""
        if other.inputs and not self.inputs:
            return "it was begun by posydon-plugins 0.1.0, which kept no record of code and data"
        if (self.n, self.n_tasks) != (other.n, other.n_tasks):
            return f"it has {self.n:,} binaries in {self.n_tasks} tasks"
        if self.fingerprint != other.fingerprint:
            return "the priors, the target or the method differ"
        return first_change(self.inputs, other.inputs)

    @property
    def position(self) -> int:
        return int(self.claims[-1, 2]) if len(self.claims) else 0


class ArrayTask:
    """One task's part in a run that several tasks share.

    Parameters
    ----------
    config : RunConfig
        Afterwards `config` has the seed of the task that came first.
    batches : Path
        Where the tasks' output waits for the merge. Its absence means that a new run begins,
        and its presence that this task joins or rescues one. What the tasks share lies beside it.
    task, n_tasks : int
    inputs : dict of str to str, optional
        The settings, code and data that evolve the binaries, which all tasks have to share.

    Attributes
    ----------
    tally : (int, float)
        The number of draws up to the end of the generation last yielded, and their mass.
    """

    def __init__(
        self,
        config: RunConfig,
        batches: Path,
        task: int,
        n_tasks: int,
        inputs: Mapping[str, str] | None = None,
    ) -> None:
        self._task = task
        self.n_draws = config.n // n_tasks + (task < config.n % n_tasks)
        self._folder = batches.with_name(f"{batches.name}_shared")
        self._folder.mkdir(parents=True, exist_ok=True)
        self._locked = partial(
            locked, self._folder / "lease", longest_work=SECONDS_PER_DRAW * config.n
        )
        self._ledger = self._folder / "ledger.h5"
        self._told: list[Record] = []
        self.tally = 0, 0.0
        self._masses: list[float] = []  # Of each generation.
        wanted = _Ledger(config.fingerprint, config.seed, config.n, n_tasks, dict(inputs or {}))
        with self._locked():
            if not (batches.exists() and self._ledger.exists()):
                self._begin(wanted, batches)
            ledger = _Ledger.read(self._ledger)
        if reason := ledger.mismatch(wanted):
            raise InputError(
                f"{batches} belongs to a run with other settings: {reason}. Undo the change to "
                "rescue that run, or remove the folder to start afresh."
            )
        self.config = dataclasses.replace(config, seed=int(ledger.seed))
        self._joined = ledger
        self._earlier_claims = ledger.claims[ledger.claims[:, 0] == task, 1:].tolist()

    def __iter__(self) -> Iterator[Draws]:
        """Yield this task's draws, a few at a time; a rescued task first repeats its own."""
        n_done = 0
        while n_done < self.n_draws:
            wanted = max(1, round(SMALLEST_CLAIM * self.n_draws), round(CLAIM_GROWTH * n_done))
            with self._locked() as confirm:
                ledger = self._read_ledger()
                if self._earlier_claims:
                    start, end = self._earlier_claims.pop(0)
                else:
                    start, end = self._claim(ledger, min(wanted, self.n_draws - n_done), confirm)
            # A task's claims only move on, so the generation last read is the one that it needs.
            while start >= self.tally[0]:
                generation = _read(Draws, self._generation_path(len(self._masses)))
                self._masses.append(self.config.prior.total_mass(generation.points))
                self.tally = ledger.ends[len(self._masses) - 1], sum(self._masses)
            first = self.tally[0] - len(generation)
            yield generation[start - first : end - first]
            n_done += end - start

    def tell(self, record: Record) -> None:
        """Publish the outcomes of draws; the task's first ones replace any from before."""
        self._told = [Record.join([*self._told, record])]
        with self._locked():
            self._read_ledger()
            _write(self._told[0], self._folder / f"task_{self._task}.h5")

    def _read_ledger(self) -> _Ledger:
        ledger = _Ledger.read(self._ledger)
        is_same = ledger.seed == self._joined.seed and ledger.position >= self._joined.position
        if not is_same or ledger.mismatch(self._joined):
            raise InputError(f"Another run has begun in {self._folder} since this task did.")
        self._joined = ledger
        return ledger

    def _begin(self, ledger: _Ledger, batches: Path) -> None:
        if any(batches.glob("*evolution.*")):
            raise InputError(
                f"{batches} holds output of an earlier run, whose folder {self._folder.name} is "
                "missing. Bring that back to rescue the run, or remove the output to start afresh."
            )
        for pattern in ("task_*.h5", "generation_*.h5"):
            for path in self._folder.glob(pattern):
                path.unlink()
        ledger.write(self._ledger)
        batches.mkdir(exist_ok=True)

    def _claim(
        self, ledger: _Ledger, count: int, confirm_lock: Callable[[], None]
    ) -> tuple[int, int]:
        start = ledger.position
        if start == max(ledger.ends, default=0):
            generation = self._draw_generation(ledger)
            confirm_lock()
            _write(generation, self._generation_path(len(ledger.ends)))
            ledger.ends.append(start + len(generation))
            ledger.spent += generation.shares.sum()
        end = min(start + count, ledger.ends[-1])
        ledger.claims = np.vstack([ledger.claims, [self._task, start, end]])
        confirm_lock()
        ledger.write(self._ledger)
        return start, end

    def _draw_generation(self, ledger: _Ledger) -> Draws:
        sampler = self.config.new_sampler(1 + len(ledger.ends))
        if records := list(self._whole_records()):
            known = Record.join(records)
            known = known[np.argsort(known.index)]
            sampler.teach(known, **known.outcomes)
        return sampler.ask_for_tasks(len(ledger.ends), ledger.position, ledger.spent)

    def _whole_records(self) -> Iterator[Record]:
        """Yield the tasks' outcomes. They only guide the sampler, so it can spare a file."""
        for path in self._folder.glob("task_*.h5"):
            try:
                yield _read(Record, path)
            except NewerFormatError:
                raise
            except InputError as error:
                logger.warning("%s The sampler does without it.", error)

    def _generation_path(self, number: int) -> Path:
        return self._folder / f"generation_{number}.h5"


def _write(table: Draws, path: Path) -> None:
    write_arrays(path, _RECORD, FORMAT_VERSION, vars(table))


def _read(kind: type[Table], path: Path) -> Table:
    with read_versioned(path, _RECORD, FORMAT_VERSION) as file:
        names = [field.name for field in dataclasses.fields(kind)]
        absent = [name for name in names if name in FILLERS and name not in file]
    names = [name for name in names if name not in absent]
    arrays = dict(zip(names, read_arrays(path, _RECORD, FORMAT_VERSION, names), strict=True))
    arrays |= {name: np.zeros((*arrays["hits"].shape, 0)) for name in absent}
    return kind(**arrays)
