"""A run's folder of HDF5 files, each written once and whole, from which it goes on."""

import functools
import itertools
import json
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from posydon_sampling.core.record import Draws
from posydon_sampling.run.simulator import Outcomes, summary_type_of
from posydon_sampling.targets import Targets
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.hdf5 import NewerFormatError, read_arrays, write_arrays
from posydon_tracks.common.locks import LockedError, locked

KIND = "posydon-sampling checkpoint"
VERSION = 2
BLOCK_BYTES = 16_000_000
SHORTEST_WAIT, LONGEST_WAIT = 5.0, 300.0  # seconds between blocks

_OUTCOMES = [field.name for field in fields(Outcomes)]
_REMEDIES = {
    "run": "Bring it back from a backup, or start afresh with --overwrite.",
    "draws": "Bring it back, or write the binaries of the generations before it with --collect.",
    "block": "Remove that file, and its binaries are evolved again.",
}


class Checkpoint:
    """``run.h5`` describes the run, ``draws-N.h5`` is a generation, ``block-N.h5`` has outcomes.

    Attributes
    ----------
    folder : Path
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._unsaved: list[Outcomes] = []
        self._unsaved_bytes = 0
        self._opened = self._last_saved = time.monotonic()
        self._confirm_lock: Callable[[], None] = lambda: None
        # Files that wait until the run is known to start, and whether it replaces another.
        self._held: dict[Path, Mapping[str, np.ndarray]] = {}
        self._replaces = False

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out, and clear away what a killed one left half written."""
        self.folder.mkdir(exist_ok=True)
        with ExitStack() as stack:
            stack.callback(self._remove_if_empty)
            try:
                self._confirm_lock = stack.enter_context(locked(self.folder / "lease", wait=False))
            except LockedError:
                raise InputError(
                    f"Another run is using {self.folder}. Under mpiexec or srun, add --mpi."
                ) from None
            for leftover in self.folder.glob(".*.partial.h5"):
                leftover.unlink()
            yield

    def description(self) -> dict[str, Any] | None:
        """Return what `describe` stored, or None for a run that has evolved nothing."""
        if not self._paths("block"):
            return None
        [text] = self._read(self.folder / "run.h5", ["description"])
        return dict(json.loads(text.tobytes()))

    def describe(self, description: Mapping[str, Any], afresh: bool) -> None:
        """Take the seed, settings and inputs of a run that is about to begin or go on.

        The folder stays as it is until a binary has evolved without failing. What a run that
        begins `afresh` finds there is then set aside, and removed when the run has finished.
        """
        text = np.frombuffer(json.dumps(description).encode(), np.uint8)
        self._held, self._replaces = {self.folder / "run.h5": {"description": text}}, afresh

    @property
    def is_finished(self) -> bool:
        """Whether the population file was written since the last `describe`."""
        return (self.folder / "finished").exists()

    def mark_finished(self) -> None:
        """Note that the population file is written."""
        (self.folder / "finished").touch()
        for replaced in self.folder.glob("replaced-*"):
            shutil.rmtree(replaced)

    def generations(self, n_evolved: int = 0) -> Iterator[Draws]:
        """Yield the draws of each generation that was begun, which have to reach `n_evolved`."""
        number = n_drawn = 0
        n_stored = len(self._paths("draws"))
        while number < n_stored or n_drawn < n_evolved:
            draws = Draws(*self._read(self._path("draws", number), [f.name for f in fields(Draws)]))
            number, n_drawn = number + 1, n_drawn + len(draws)
            yield draws

    def begin_generation(self, draws: Draws) -> None:
        """Store a generation's draws, before any outcome of them."""
        path = self._path("draws", draws.generation[0])
        if self._held:
            self._held[path] = vars(draws)
        else:
            self._write(path, vars(draws))

    def add(self, outcomes: Outcomes) -> None:
        """Keep outcomes, and save them after a hundredth of the time run so far."""
        self._unsaved.append(outcomes)
        self._unsaved_bytes += sum(table.nbytes for table in vars(outcomes).values())
        now = time.monotonic()
        wait = min(max((now - self._opened) / 100, SHORTEST_WAIT), LONGEST_WAIT)
        is_large = self._unsaved_bytes > BLOCK_BYTES
        if is_large or now > self._last_saved + wait:
            self.save(even_failures=is_large)

    def save(self, even_failures: bool = False) -> None:
        """Write what is only in memory, once the run is known to start."""
        self._last_saved = time.monotonic()
        if self._held:
            if not even_failures and all(part.summary["failed"].all() for part in self._unsaved):
                return
            self._start()
        unsaved, self._unsaved, self._unsaved_bytes = self._unsaved, [], 0
        if unsaved:
            last = max((int(path.stem.split("-")[1]) for path in self._paths("block")), default=-1)
            self._write(self._path("block", last + 1), vars(Outcomes.join(unsaved)))

    def summaries(self, n: int, targets: Targets) -> tuple[np.ndarray, list[str]]:
        """Return the `Outcomes.summary` of all `n` draws, and the errors; one to do has no rows."""
        summaries, errors = np.zeros(n, summary_type_of(targets)), list[str]()
        for path in self._paths("block"):
            summary, failures = self._read(path, ["summary", "errors"])
            for name in summary.dtype.names or ():  # Release 0.1.0 wrote fewer.
                summaries[name][summary["index"]] = summary[name]
            errors += map(sys.intern, map(bytes.decode, failures))
        return summaries, errors

    def outcomes(self, n: int) -> Iterator[Outcomes]:
        """Yield the outcomes of draws 0 to `n` in order, a bounded amount at a time.

        Every part has the same fields, wide enough for any part.
        """
        paths = np.array(self._paths("block"))
        # The block in which one part ends is usually the one in which the next begins.
        read = functools.lru_cache(1)(lambda path: Outcomes(*self._read(path, _OUTCOMES)))
        block_of, sizes = np.full(n, -1, np.int32), np.zeros(n, np.int64)
        blanks: list[Outcomes] = []
        for block, path in enumerate(paths):
            blanks = [Outcomes.join([*blanks, read(path).select(0, 0)])]
            summary = read(path).summary[read(path).summary["index"] < n]
            block_of[summary["index"]] = block
            sizes[summary["index"]] = summary["n_rows"]
        [blank] = blanks
        part = np.cumsum(sizes * blank.history.itemsize + blank.oneline.itemsize) // BLOCK_BYTES
        edges = [0, *(np.flatnonzero(np.diff(part)) + 1), n]
        for start, stop in itertools.pairwise(edges):
            holders = paths[np.unique(block_of[start:stop])]
            parts = [read(path).select(start, stop) for path in holders]
            outcomes = Outcomes.join([blank, *parts]).select(start, stop)
            if not np.array_equal(outcomes.summary["index"], np.arange(start, stop)):
                raise InputError(f"{self.folder} does not hold each binary exactly once.")
            yield outcomes

    def _start(self) -> None:
        self._confirm_lock()
        replaces, self._replaces = self._replaces, False
        # The description goes first, so that no part of the old run can pass for the whole.
        old = [self.folder / "run.h5", self.folder / "finished"]
        old = [
            path for path in (*old, *self._paths("draws"), *self._paths("block")) if path.exists()
        ]
        if replaces and old:
            aside = Path(tempfile.mkdtemp(prefix="replaced-", dir=self.folder))
            for path in old:
                path.rename(aside / path.name)
        (self.folder / "finished").unlink(missing_ok=True)
        for path, arrays in self._held.items():
            self._write(path, arrays)
        self._held = {}

    def _remove_if_empty(self) -> None:
        with suppress(OSError):
            self.folder.rmdir()

    def _path(self, kind: str, number: int) -> Path:
        return self.folder / f"{kind}-{number:07d}.h5"

    def _paths(self, kind: str) -> list[Path]:
        return [] if self._replaces else sorted(self.folder.glob(f"{kind}-{'[0-9]' * 7}.h5"))

    @staticmethod
    def _read(path: Path, names: list[str]) -> list[np.ndarray]:
        try:
            return read_arrays(path, KIND, VERSION, names)
        except NewerFormatError:
            raise
        except InputError as error:
            remedy = _REMEDIES[path.stem.partition("-")[0]]
            raise InputError(f"{str(error).rstrip('.')}. {remedy}") from error

    def _write(self, path: Path, arrays: Mapping[str, np.ndarray]) -> None:
        self._confirm_lock()
        write_arrays(path, KIND, VERSION, arrays)
