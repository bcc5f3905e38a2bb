"""The loop: ask for a generation, evolve what the checkpoint lacks of it, tell the sampler."""

import logging
import math
from collections.abc import Iterator

import numpy as np

from posydon_sampling.core.record import Draws, Record
from posydon_sampling.core.sampler import Sampler
from posydon_sampling.run.checkpoint import Checkpoint
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.progress import Progress
from posydon_sampling.run.simulator import summary_outcomes
from posydon_sampling.run.workers import ExecutorPool, LocalPool
from posydon_tracks.common.errors import InputError

logger = logging.getLogger(__name__)

SECONDS_PER_BATCH = 2.0
LARGEST_BATCH = 1000


def run_generations(
    config: RunConfig, sampler: Sampler, checkpoint: Checkpoint, pool: LocalPool | ExecutorPool
) -> Progress:
    """Bring a fresh `sampler` to its end, and return the counts of the whole run."""
    progress = Progress(f"Z = {config.metallicity:g} Zsun", config.n)
    summaries, errors = checkpoint.summaries(config.n, config.targets)
    progress.count(summaries["hits"][summaries["n_rows"] > 0], errors)
    if progress.n_done:
        logger.info(
            "Going on from the %s binaries in %s.", f"{progress.n_done:,}", checkpoint.folder
        )

    try:
        for draws in _generations(sampler, checkpoint, summaries):
            missing = draws[summaries["n_rows"][draws.index] == 0]
            if len(missing) and sampler.n_told:
                progress.estimate(sampler.result())
            for outcomes in pool.run(_batches(missing, pool.size, progress)):
                progress.count(outcomes.summary["hits"], map(bytes.decode, outcomes.errors))
                config.check_failures(progress.n_failed, progress.n_done, progress.commonest_error)
                summaries[outcomes.summary["index"]] = outcomes.summary
                checkpoint.add(outcomes)
                progress.show()
            checkpoint.save()
            sampler.tell(draws, **summary_outcomes(summaries[draws.index]))
        checkpoint.save(even_failures=True)
    except (KeyboardInterrupt, SystemExit, ChildProcessError):
        checkpoint.save()
        raise
    finally:
        pool.close()
        progress.close()
    return progress


def finished_part(config: RunConfig, checkpoint: Checkpoint) -> Record | None:
    """Return the draws before the first that has no outcome, or is lost; None if there are none.

    Later ones are left out, since binaries that finish early are no fair sample.
    """
    summaries, _ = checkpoint.summaries(config.n, config.targets)
    generations = []
    try:
        for generation in checkpoint.generations():
            generations.append(generation)
    except InputError as error:
        logger.warning("%s", error)
    n = min(sum(map(len, generations)), np.argmin(np.append(summaries["n_rows"], 0) > 0))
    if not n:
        return None
    verdicts = summary_outcomes(summaries[:n])
    return Record.of(Draws.join(generations)[:n], len(config.targets), **verdicts)  # type: ignore[arg-type]


def _generations(
    sampler: Sampler, checkpoint: Checkpoint, summaries: np.ndarray
) -> Iterator[Draws]:
    # Drawn again, a lost generation might not be the one whose outcomes are stored.
    yield from checkpoint.generations(np.flatnonzero(summaries["n_rows"]).max(initial=-1) + 1)
    while not sampler.done:
        draws = sampler.ask()
        checkpoint.begin_generation(draws)
        yield draws


def _batches(draws: Draws, n_workers: int, progress: Progress) -> Iterator[Draws]:
    """Cut batches of a few seconds, and smaller ones at the end so that workers end together."""
    start = 0
    while start < len(draws):
        pace = progress.seconds_per_binary
        size = math.ceil(
            min(
                SECONDS_PER_BATCH / (pace * n_workers) if pace else 1,
                (len(draws) - start) / (2 * n_workers),
                start + 1,
                LARGEST_BATCH,
            )
        )
        yield draws[start : start + size]
        start += size
