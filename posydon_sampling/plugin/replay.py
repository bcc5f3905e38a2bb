"""Chosen binaries of a population, evolved again with dense histories."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from posydon_sampling.replays.replay import ReplayPlan
from posydon_sampling.run.population_file import write_population
from posydon_tracks.common.checks import require_whole
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike, check_output
from posydon_tracks.plugin.host import require_posydon

logger = logging.getLogger(__name__)


def replay(
    population: PathLike,
    indices: Sequence[int] | None = None,
    output: PathLike | None = None,
    ini: PathLike | None = None,
    detached_rows: int | None = None,
    workers: int = 1,
    overwrite: bool = False,
    target: Any = None,
    tolerance: float | None = None,
) -> Path:
    """Evolve binaries again, with the same kicks and end state, into a new population file.

    A binary that goes another way, as some do on another kind of processor, is marked in the
    column ``sampling_replay_differs``.

    Parameters
    ----------
    population : path
        Written by a stock POSYDON job, by `run_population`, under the ini hook, or by
        ``export_selection`` from any of these.
    indices : sequence of int, optional
        Binary indices in that file, by default the hits, or all binaries of a stock file. The new
        file keeps the indices and the weights per solar mass.
    output : path, optional
        By default ``<name>_replay.h5`` in the current folder.
    ini : path, optional
        The run's ini file. By default the one saved in the population, or the one beside it.
    detached_rows : int, optional
        Evenly spaced rows to add to each detached phase.
    workers : int
        Local processes.
    overwrite : bool
        Replace `output` if it exists.
    target : str, dict or list, optional
        In place of `indices`: the binaries whose saved rows meet a target, such as ``'XRB'``.
    tolerance : float, optional
        The ``track_tolerance`` of every phase. By default a stock file gets that of
        ``posydon-tracks enable``, and a sampled file 0, which keeps every row.

    Returns
    -------
    Path
    """
    require_posydon()
    from posydon_sampling.plugin.conversion import TEXT_WIDTHS
    from posydon_sampling.plugin.inputs import posydon_inputs
    from posydon_sampling.plugin.replayer import Replayer

    source = Path(population)
    output = Path(output or f"{source.stem}_replay.h5")
    if output.suffix != ".h5":
        raise InputError(f"POSYDON opens only files that end in .h5, unlike {output}.")
    workers = require_whole(workers, "The number of workers", 1)
    plan = ReplayPlan(source, indices, ini, detached_rows, target, tolerance)
    check_output(output, source, ini)
    if output.exists() and not overwrite:
        raise InputError(f"{output} exists. Choose another name with -o, or add --overwrite.")
    write_population(
        output, plan.parts(Replayer, workers, posydon_inputs), plan.tables, TEXT_WIDTHS, None
    )
    logger.info("Wrote %s", output)
    return output
