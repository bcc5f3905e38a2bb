"""Locks between jobs that need no ``flock``, and that a killed job cannot hold for ever."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import SoftFileLease, Timeout

# Seconds without a sign of life after which a holder on another machine counts as dead: as long
# as NFS may show an outdated file. A dead holder on this machine is noticed at once.
LEASE = 60.0
HEARTBEAT = 1.0  # Seconds between signs of life, and so until a second run is turned away.
PATIENCE = 3600.0  # Seconds to wait for a living holder, which by then is stuck.
_POLL = 0.2  # Seconds between looks, so that a large array does not flood the file server.


class LockedError(TimeoutError):
    """Another job holds a lock, or has taken it over."""


@contextmanager
def locked(path: Path, wait: bool = True, longest_work: float = 0) -> Iterator[Callable[[], None]]:
    """Hold the lock file at `path`. Without `wait`, give up once its holder is seen to live.

    Otherwise wait `PATIENCE` more seconds than the `longest_work` that a holder may have.
    A job that is suspended loses its lock. So this yields a function, to be called before each
    write, that raises `LockedError` if the lock is no longer ours.
    """
    lease, signs_of_life = _lease(path), set()

    def holder_lives() -> bool:
        with suppress(FileNotFoundError):
            signs_of_life.add(path.stat().st_mtime_ns)
        return len(signs_of_life) > 1

    def confirm() -> None:
        if getattr(lease.owner, "token", None) != lease.token:
            raise LockedError(f"Another job took over {path} while this one was suspended.")

    try:
        held = lease.acquire(PATIENCE + longest_work, cancel_check=None if wait else holder_lives)
    except Timeout:
        raise LockedError(f"Another job holds {path}, and does not let go.") from None
    with held:
        yield confirm


@contextmanager
def one_job_first(path: Path) -> Iterator[None]:
    """Let one job do work whose result all can use, and then let all the others in at once.

    The lock only saves effort, so a job goes on without it if it cannot be had.
    """
    lease = _lease(path)
    with ExitStack() as stack:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(lease.acquire(0))
            except Timeout:
                lease.acquire(PATIENCE)
                lease.release()
        yield


def _lease(path: Path) -> SoftFileLease:
    return SoftFileLease(
        path, lease_duration=LEASE, heartbeat_interval=HEARTBEAT, poll_interval=_POLL
    )
