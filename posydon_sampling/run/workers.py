"""Batches evolved by worker processes: local ones, or those of any `Executor`.

Workers are forked from a loaded simulator: they share its memory, and a lost one costs no reload.
"""

import itertools
import os
import pickle
import signal
import sys
import threading
import time
import traceback
import uuid
import weakref
from collections import deque
from collections.abc import Iterator
from concurrent import futures
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import NoReturn

from threadpoolctl import threadpool_limits

from posydon_sampling.core.record import Draws
from posydon_sampling.run.simulator import Evolver, Outcomes
from posydon_tracks.common.errors import InputError

# A worker may be killed or suspended from outside, which is not its binary's fault.
ATTEMPTS_IF_CRASHED = 4
ATTEMPTS_IF_HUNG = 2

_parent_ends: weakref.WeakSet[Connection] = weakref.WeakSet()
_this_worker = threading.local()


class LocalPool:
    """Evolves batches in forked processes, so that a binary that hangs or crashes fails alone.

    Parameters
    ----------
    simulator : Evolver
        Loaded here, when the first batch arrives.
    size : int
        How many workers work at once.
    time_limit : float
        Seconds allowed for one binary.
    """

    def __init__(self, simulator: Evolver, size: int, time_limit: float) -> None:
        self.size = size
        self._simulator = simulator
        self._time_limit = time_limit
        self._is_loaded = False
        self._idle: list[_Worker] = []
        self._busy: dict[Connection, _Worker] = {}
        self._retries: deque[tuple[Draws, int]] = deque()

    def run(self, batches: Iterator[Draws]) -> Iterator[Outcomes]:
        """Yield the outcomes of all batches as they finish; a free worker takes the next."""
        self._hand_out(batches)
        while self._busy:
            deadline = min(worker.started for worker in self._busy.values()) + self._time_limit
            ready = wait(list(self._busy), min(max(deadline - time.monotonic(), 0), 3600))
            finished = []
            for connection, worker in list(self._busy.items()):
                if connection in ready or time.monotonic() > worker.started + self._time_limit:
                    finished += self._collect(worker)
            self._hand_out(batches)
            yield from finished

    def close(self) -> None:
        """End the workers."""
        for worker in (*self._idle, *self._busy.values()):
            worker.end()
        self._idle, self._busy = [], {}
        self._retries.clear()

    def _hand_out(self, batches: Iterator[Draws]) -> None:
        while len(self._busy) < self.size:
            draws, attempt = self._retries.popleft() if self._retries else (next(batches, None), 1)
            if draws is None:
                return
            if not self._is_loaded:
                self._simulator.load()
                self._is_loaded = True
            worker = self._idle.pop() if self._idle else _Worker(self._simulator)
            worker.start(draws, attempt)
            self._busy[worker.connection] = worker

    def _collect(self, worker: "_Worker") -> list[Outcomes]:
        """Take a worker's answer; if it has none, try its binaries again one by one."""
        del self._busy[worker.connection]
        answer, has_hung = None, not worker.connection.poll()
        if not has_hung:
            with suppress(EOFError, OSError):
                answer = worker.connection.recv()
        if isinstance(answer, Outcomes):
            self._idle.append(worker)
            return [answer]
        status = worker.end()
        if isinstance(answer, Exception):
            raise answer
        draws = worker.draws
        if worker.attempt < (ATTEMPTS_IF_HUNG if has_hung else ATTEMPTS_IF_CRASHED):
            self._retries.extend((draws[i : i + 1], worker.attempt + 1) for i in range(len(draws)))
            return []
        if has_hung:
            reason = f"Not finished within binary_time_limit = {self._time_limit:g} s"
        else:
            reason = f"Crashed its worker (exit status {status})"
        return [self._simulator.abandon(draws, reason)]


class _Worker:
    """One forked process, and the batch that it was last given."""

    def __init__(self, simulator: Evolver) -> None:
        self.connection, other_end = Pipe()
        _parent_ends.add(self.connection)
        sys.stdout.flush()
        sys.stderr.flush()
        pid = os.fork()
        if pid == 0:
            _serve(simulator, other_end)
        other_end.close()
        self.end = weakref.finalize(self, _kill, pid, os.getpid())

    def start(self, draws: Draws, attempt: int) -> None:
        self.draws, self.attempt, self.started = draws, attempt, time.monotonic()
        with suppress(OSError):  # A worker that died while idle is noticed like any other.
            self.connection.send(draws)


def _kill(pid: int, parent: int) -> int | None:
    if os.getpid() != parent:
        return None
    os.kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _serve(simulator: Evolver, connection: Connection) -> NoReturn:
    """Answer batches until the parent is gone. None of the parent's clean-up runs here."""
    try:
        for parent_end in list(_parent_ends):
            parent_end.close()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        threadpool_limits(1)
        while True:
            answer = _answer(simulator, connection.recv())
            sys.stdout.flush()
            connection.send(answer)
    finally:
        os._exit(1)


def _answer(simulator: Evolver, draws: Draws) -> Outcomes | Exception:
    try:
        return simulator.simulate(draws)
    except MemoryError:
        raise
    except (InputError, OSError) as error:
        return error
    except Exception:
        return RuntimeError(f"A worker raised:\n{traceback.format_exc()}")


class ExecutorPool:
    """Like `LocalPool`: each of the executor's workers loads the simulator and forks once."""

    def __init__(
        self, simulator: Evolver, size: int, time_limit: float, executor: futures.Executor
    ) -> None:
        self.size = size
        self._executor = executor
        # Sent with every batch, but unpacked once per worker.
        self._setup = (uuid.uuid4(), pickle.dumps(simulator), time_limit)
        self._pending: set[futures.Future[Outcomes]] = set()

    def run(self, batches: Iterator[Draws]) -> Iterator[Outcomes]:
        """Yield the outcomes of all batches as they finish."""
        try:
            while True:
                for draws in itertools.islice(batches, 2 * self.size - len(self._pending)):
                    self._pending.add(self._executor.submit(_simulate, *self._setup, draws))
                if not self._pending:
                    return
                finished, self._pending = futures.wait(self._pending, None, futures.FIRST_COMPLETED)
                for future in finished:
                    yield future.result()
        except futures.BrokenExecutor as error:
            raise ChildProcessError(
                f"The executor broke down ({error}). Start the run again to go on."
            ) from error

    def close(self) -> None:
        """Withdraw the batches that have not started."""
        for future in self._pending:
            future.cancel()


def _simulate(run: uuid.UUID, simulator: bytes, time_limit: float, draws: Draws) -> Outcomes:
    if getattr(_this_worker, "run", None) != run:
        _this_worker.pool = LocalPool(pickle.loads(simulator), 1, time_limit)
        _this_worker.run = run
    return Outcomes.join(list(_this_worker.pool.run(iter([draws]))))
