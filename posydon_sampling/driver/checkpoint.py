"""A run's folder of HDF5 files, each written once and whole, from which it goes on."""

import errno
import fcntl
import functools
import itertools
import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from posydon_sampling.draws.record import Draws
from posydon_sampling.driver.simulator import Outcomes
from posydon_tracks.base.errors import InputError
from posydon_tracks.base.hdf5 import read_versioned, write_versioned

KIND = "posydon-sampling checkpoint"
VERSION = 1
BLOCK_BYTES = 16_000_000
SHORTEST_WAIT, LONGEST_WAIT = 5.0, 300.0  # seconds between blocks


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

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out, and clear away what a killed one left half written."""
        self.folder.mkdir(exist_ok=True)
        # Unlike flock, lockf is not inherited by workers that outlive a killed run.
        with (self.folder / "lock").open("w") as lock:
            try:
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                if error.errno in (errno.EACCES, errno.EAGAIN):
                    raise InputError(
                        f"Another run is using {self.folder}. Under mpiexec or srun, add --mpi."
                    ) from None
                if error.errno != errno.ENOSYS:  # a cluster file system without locks
                    raise
            self._tidy()
            try:
                yield
            finally:
                self._tidy()
                if [path.name for path in self.folder.iterdir()] == ["lock"]:
                    (self.folder / "lock").unlink()
                    self.folder.rmdir()

    def description(self) -> dict[str, Any] | None:
        """Return what `describe` stored, or None for a run that has not begun."""
        if not (self.folder / "run.h5").exists():
            return None
        [text] = self._read(self.folder / "run.h5", ["description"])
        return dict(json.loads(text.tobytes()))

    def describe(self, description: Mapping[str, Any]) -> None:
        """Store the seed, settings and versions of a run that is about to begin or go on."""
        (self.folder / "finished").unlink(missing_ok=True)
        text = np.frombuffer(json.dumps(description).encode(), np.uint8)
        self._write(self.folder / "run.h5", {"description": text})

    @property
    def is_finished(self) -> bool:
        """Whether the population file was written since the last `describe`."""
        return (self.folder / "finished").exists()

    def mark_finished(self) -> None:
        """Note that the population file is written."""
        (self.folder / "finished").touch()

    def clear(self) -> None:
        """Forget the run. Its description goes first, so no part can pass for the whole."""
        (self.folder / "finished").unlink(missing_ok=True)
        (self.folder / "run.h5").unlink(missing_ok=True)
        for path in (*self._paths("draws"), *self._paths("block")):
            path.unlink()

    def generations(self) -> Iterator[Draws]:
        """Yield the draws of each generation that was begun."""
        for number, path in enumerate(self._paths("draws")):
            if path != self._path("draws", number):
                raise InputError(f"The checkpoint lacks {self._path('draws', number)}.")
            yield Draws(*self._read(path, [field.name for field in fields(Draws)]))

    def begin_generation(self, draws: Draws) -> None:
        """Store a generation's draws, before any is evolved."""
        self._write(self._path("draws", draws.generation[0]), vars(draws))

    def add(self, outcomes: Outcomes) -> None:
        """Keep outcomes, and save them after a hundredth of the time run so far."""
        self._unsaved.append(outcomes)
        self._unsaved_bytes += sum(table.nbytes for table in vars(outcomes).values())
        now = time.monotonic()
        wait = min(max((now - self._opened) / 100, SHORTEST_WAIT), LONGEST_WAIT)
        if now > self._last_saved + wait or self._unsaved_bytes > BLOCK_BYTES:
            self.save()

    def save(self) -> None:
        """Write the outcomes that are only in memory."""
        unsaved, self._unsaved, self._unsaved_bytes = self._unsaved, [], 0
        if unsaved:
            last = max((int(path.stem.split("-")[1]) for path in self._paths("block")), default=-1)
            self._write(self._path("block", last + 1), vars(Outcomes.join(unsaved)))
        self._last_saved = time.monotonic()

    def summaries(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the `Outcomes.summary` and `Outcomes.errors` of each block."""
        for path in self._paths("block"):
            summary, errors = self._read(path, ["summary", "errors"])
            yield summary, errors

    def outcomes(self, n: int) -> Iterator[Outcomes]:
        """Yield the outcomes of draws 0 to `n` in order, a bounded amount at a time.

        Every part has the same fields, wide enough for any part.
        """
        paths = np.array(self._paths("block"))
        names = [field.name for field in fields(Outcomes)]
        block_of, sizes = np.full(n, -1, np.int32), np.zeros(n, np.int64)
        blanks: list[Outcomes] = []
        for block, path in enumerate(paths):
            with read_versioned(path, KIND, VERSION) as file:
                summary = file["summary"][()]
                blanks = [Outcomes.join([*blanks, Outcomes(*(file[name][:0] for name in names))])]
            block_of[summary["index"]] = block
            sizes[summary["index"]] = summary["n_rows"]
        [blank] = blanks
        part = np.cumsum(sizes * blank.history.itemsize + blank.oneline.itemsize) // BLOCK_BYTES
        edges = [0, *(np.flatnonzero(np.diff(part)) + 1), n]
        # The block in which one part ends is usually the one in which the next begins.
        read = functools.lru_cache(1)(lambda path: Outcomes(*self._read(path, names)))
        for start, stop in itertools.pairwise(edges):
            holders = paths[np.unique(block_of[start:stop])]
            parts = [read(path).select(start, stop) for path in holders]
            outcomes = Outcomes.join([blank, *parts]).select(start, stop)
            if not np.array_equal(outcomes.summary["index"], np.arange(start, stop)):
                raise InputError(f"{self.folder} does not hold each binary exactly once.")
            yield outcomes

    def _tidy(self) -> None:
        """Remove half-written files, and all trace of a run that has evolved nothing."""
        for leftover in self.folder.glob(".*.partial.h5"):
            leftover.unlink()
        if not self._paths("block"):
            self.clear()

    def _path(self, kind: str, number: int) -> Path:
        return self.folder / f"{kind}-{number:07d}.h5"

    def _paths(self, kind: str) -> list[Path]:
        return sorted(self.folder.glob(f"{kind}-{'[0-9]' * 7}.h5"))

    @staticmethod
    def _read(path: Path, names: list[str]) -> list[np.ndarray]:
        with read_versioned(path, KIND, VERSION) as file:
            try:
                return [file[name][()] for name in names]
            except OSError as error:
                raise InputError(f"{path} is damaged: {error}") from error

    @staticmethod
    def _write(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
        with write_versioned(path, KIND, VERSION) as file:
            for name, array in arrays.items():
                file.create_dataset(name, data=array, compression="lzf", fletcher32=True)
