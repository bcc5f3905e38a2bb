"""The loop: ask for a generation, evolve what the checkpoint lacks of it, tell the sampler."""

import logging
import math
from collections.abc import Iterator

import numpy as np

from posydon_sampling.core.record import Draws
from posydon_sampling.run.checkpoint import Checkpoint
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.joint_sampler import JointSampler
from posydon_sampling.run.progress import Progress
from posydon_sampling.run.side_by_side import as_rows
from posydon_sampling.run.variants import naming_variant
from posydon_sampling.run.workers import ExecutorPool, LocalPool
from posydon_tracks.common.errors import InputError

logger = logging.getLogger(__name__)

SECONDS_PER_BATCH = 2.0
LARGEST_BATCH = 1000


def run_generations(
    config: RunConfig, sampler: JointSampler, checkpoint: Checkpoint, pool: LocalPool | ExecutorPool
) -> Progress:
    """Bring a fresh `sampler` to its end, and return the counts of the whole run."""
    n_variants = len(sampler.variants)
    label = f"Z = {config.metallicity:g} Zsun" + f", {n_variants} variants" * (n_variants > 1)
    progress = Progress(label, config.n * n_variants)
    summaries, errors = checkpoint.summaries(config.n * n_variants, config.targets)
    progress.count(summaries["hits"][summaries["n_rows"] > 0], errors)
    counts = _counts(summaries[summaries["n_rows"] > 0], n_variants)
    if progress.n_done:
        logger.info(
            "Going on from the %s binaries in %s.", f"{progress.n_done:,}", checkpoint.folder
        )

    try:
        last_row = np.flatnonzero(summaries["n_rows"]).max(initial=-1)
        for draws in _generations(sampler, checkpoint, last_row // n_variants + 1):
            rows = as_rows(draws, n_variants)
            missing = rows[summaries["n_rows"][rows.index] == 0]
            if len(missing) and draws.index[0]:
                progress.estimate(*(one.result() for one in sampler.variants))
            for outcomes in pool.run(_batches(missing, pool.size, progress, n_variants)):
                progress.count(outcomes.summary["hits"], map(bytes.decode, outcomes.errors))
                counts += _counts(outcomes.summary, n_variants)
                _check_failures(config, counts, progress.commonest_error)
                summaries[outcomes.summary["index"]] = outcomes.summary
                checkpoint.add(outcomes)
                progress.show()
            checkpoint.save()
            sampler.tell(draws, summaries[rows.index].reshape(len(draws), n_variants))
        checkpoint.save(even_failures=True)
    except (KeyboardInterrupt, SystemExit, ChildProcessError):
        checkpoint.save()
        raise
    finally:
        pool.close()
        progress.close()
    return progress


def finished_part(config: RunConfig, checkpoint: Checkpoint, n_variants: int) -> Draws | None:
    """Return the draws before the first that lacks an outcome, or is lost; None if there are none.

    Later ones are left out, since binaries that finish early are no fair sample.
    """
    summaries, _ = checkpoint.summaries(config.n * n_variants, config.targets)
    generations = []
    try:
        for generation in checkpoint.generations():
            generations.append(generation)
    except InputError as error:
        logger.warning("%s", error)
    first_missing = int(np.argmin(np.append(summaries["n_rows"], 0) > 0))
    n = min(sum(map(len, generations)), first_missing // n_variants)
    return Draws.join(generations)[:n] if n else None


def _counts(summary: np.ndarray, n_variants: int) -> np.ndarray:
    """Return how many of these rows have failed and how many there are, shape (n_variants, 2)."""
    variant = summary["index"] % n_variants
    counted = variant[summary["failed"]], variant
    return np.transpose([np.bincount(one, minlength=n_variants) for one in counted])


def _check_failures(config: RunConfig, counts: np.ndarray, commonest: str) -> None:
    for name, (n_failed, n_done) in zip(config.settings.variants or [""], counts, strict=True):
        with naming_variant(name):
            config.check_failures(n_failed, n_done, commonest)


def _generations(sampler: JointSampler, checkpoint: Checkpoint, n_evolved: int) -> Iterator[Draws]:
    # Drawn again, a lost generation might not be the one whose outcomes are stored.
    yield from checkpoint.generations(n_evolved)
    while not sampler.done:
        draws = sampler.ask()
        checkpoint.begin_generation(draws)
        yield draws


def _batches(draws: Draws, n_workers: int, progress: Progress, n_variants: int) -> Iterator[Draws]:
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
        size += -size % n_variants  # The variants of a draw share its first steps.
        yield draws[start : start + size]
        start += size
