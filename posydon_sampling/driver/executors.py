"""Batches on any `concurrent.futures.Executor`, such as one that spans machines."""

import itertools
import pickle
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait

from posydon_sampling.draws.record import Draws
from posydon_sampling.driver.forks import ForkPool
from posydon_sampling.driver.simulator import Evolver, Outcomes

_this_worker = threading.local()


class ExecutorPool:
    """Like `ForkPool`: each of the executor's workers loads the simulator and forks one child."""

    def __init__(
        self, simulator: Evolver, size: int, time_limit: float, executor: Executor
    ) -> None:
        self.size = size
        self._executor = executor
        # Sent with every batch, but unpacked once per worker.
        self._setup = (uuid.uuid4(), pickle.dumps(simulator), time_limit)
        self._pending: set[Future[Outcomes]] = set()

    def run(self, batches: Iterator[Draws]) -> Iterator[Outcomes]:
        """Yield the outcomes of all batches as they finish."""
        try:
            while True:
                for draws in itertools.islice(batches, 2 * self.size - len(self._pending)):
                    self._pending.add(self._executor.submit(_simulate, *self._setup, draws))
                if not self._pending:
                    return
                finished, self._pending = wait(self._pending, return_when=FIRST_COMPLETED)
                for future in finished:
                    yield future.result()
        except BrokenExecutor as error:
            raise ChildProcessError(
                f"The executor broke down ({error}). Start the run again to go on."
            ) from error

    def close(self) -> None:
        """Withdraw the batches that have not started."""
        for future in self._pending:
            future.cancel()


def _simulate(run: uuid.UUID, simulator: bytes, time_limit: float, draws: Draws) -> Outcomes:
    if getattr(_this_worker, "run", None) != run:
        _this_worker.pool = ForkPool(pickle.loads(simulator), 1, time_limit)
        _this_worker.run = run
    return Outcomes.join(list(_this_worker.pool.run(iter([draws]))))
