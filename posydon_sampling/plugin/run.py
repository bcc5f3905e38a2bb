"""An ini file's importance-sampled population, evolved by POSYDON on many workers."""

from concurrent.futures import Executor
from pathlib import Path

from posydon_sampling.run.run import run_metallicities
from posydon_tracks.common.files import PathLike
from posydon_tracks.ini import IniFile
from posydon_tracks.plugin.host import require_posydon


def run_population(
    ini_path: PathLike,
    workers: int | None = None,
    executor: Executor | None = None,
    overwrite: bool = False,
    collect: bool = False,
) -> list[Path]:
    """Write ``<Z>_Zsun_population.h5`` in the current folder, for each metallicity.

    A run that was killed goes on from ``<Z>_Zsun_checkpoint``, and a larger
    ``number_of_binaries`` extends a finished one. The result does not depend on the workers.
    With ``variants`` in the ini, each variant's files go in a folder of its name.

    Parameters
    ----------
    ini_path : path
        A POSYDON ini file with an ``[importance_sampling]`` section.
    workers : int, optional
        Local processes, 1 by default. With an `executor`, how many workers it has.
    executor : concurrent.futures.Executor, optional
        Runs the batches, for instance on other machines.
    overwrite : bool
        Replace a finished file, or a checkpoint with other settings.
    collect : bool
        Evolve nothing, and write the binaries that an unfinished run has so far.

    Returns
    -------
    list of Path
        By metallicity, and within each by variant.
    """
    ini = IniFile.read(ini_path)
    require_posydon()
    from posydon_sampling.plugin.branching import BranchingVariants
    from posydon_sampling.plugin.simulator import PosydonSimulator

    return run_metallicities(
        ini, PosydonSimulator, workers, executor, overwrite, collect, BranchingVariants
    )
