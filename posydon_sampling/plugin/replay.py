"""Chosen binaries of a population, evolved again with dense histories."""

import logging
from collections.abc import Sequence
from pathlib import Path

from posydon_sampling.replays.replay import ReplayPlan
from posydon_sampling.run.population_file import write_population
from posydon_tracks.common.checks import require_whole
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike, check_output
from posydon_tracks.plugin.host import require_posydon

logger = logging.getLogger(__name__)

DETACHED_ROWS = 100


def replay(
    population: PathLike,
    indices: Sequence[int] | None = None,
    output: PathLike | None = None,
    ini: PathLike | None = None,
    detached_rows: int = DETACHED_ROWS,
    workers: int = 1,
    overwrite: bool = False,
) -> Path:
    """Evolve binaries again, with the same kicks and end state, into a new population file.

    A binary that goes another way, as some do on another kind of processor, is marked in the
    column ``sampling_replay_differs``.

    Parameters
    ----------
    population : path
        Written by `run_population`, under the ini hook, or by ``export_selection``.
    indices : sequence of int, optional
        Binary indices in that file, by default the hits. The new file keeps them, and the weights.
    output : path, optional
        By default ``<name>_replay.h5`` in the current folder.
    ini : path, optional
        The run's ini file. By default the one saved in the population, or the one beside it.
    detached_rows : int
        Rows for each detached phase. Grid phases get every row of their track.
    workers : int
        Local processes.
    overwrite : bool
        Replace `output` if it exists.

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
    plan = ReplayPlan(source, indices, ini, detached_rows)
    check_output(output, source, ini)
    if output.exists() and not overwrite:
        raise InputError(f"{output} exists. Choose another name with -o, or add --overwrite.")
    write_population(
        output, plan.parts(Replayer, workers, posydon_inputs), plan.tables, TEXT_WIDTHS, None
    )
    logger.info("Wrote %s", output)
    return output
