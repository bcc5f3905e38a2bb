"""Tracks for a finished population, with the rows that the track steps would have written."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from posydon_tracks.common.arrays import Columns
from posydon_tracks.common.checks import require_flag, require_known, require_number
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike, check_output
from posydon_tracks.filling.fill import fill
from posydon_tracks.filling.report import log_outcomes
from posydon_tracks.filling.source import open_source
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.data_files import file_stem
from posydon_tracks.ini.file import Sections
from posydon_tracks.interpolation.methods import DEFAULT_METHOD, METHODS
from posydon_tracks.interpolation.tracks import DEFAULT_TOLERANCE
from posydon_tracks.plugin.host import require_posydon


def add_tracks(
    population: PathLike,
    output: PathLike,
    *,
    ini: PathLike | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    method: str = DEFAULT_METHOD,
    overwrite: bool = False,
    progress: bool = True,
) -> pd.DataFrame:
    """Write a copy of a finished population in which the grid phases have tracks.

    Nothing is evolved. Each track is bent between two rows of the file, so every old row, fate
    and weight stays, and the other tables are copied. Phases outside the grids get no rows.

    Parameters
    ----------
    population : path
        A population file of POSYDON 2.0 to 2.3, or a selection exported from one. It is only read.
    output : path
        The new file.
    ini : path, optional
        The run's ini file, of which only the grids' folders are read. By default the grids are
        those in ``PATH_TO_POSYDON_DATA``.
    tolerance : float
        How far the saved rows may stray from the whole track, as in `Tracks.thin`.
    method : str
        As in `TrackInterpolator.fit`.
    overwrite : bool
        Replace `output` if it exists.
    progress : bool
        Show a progress bar.

    Returns
    -------
    DataFrame
        For each ``step`` and ``outcome``, the number of ``phases`` and the ``first_binary`` that
        has one. An outcome begins with ``filled``, ``kept`` or ``left``, and goes on to say why.
    """
    require_posydon()
    from posydon.binary_evol.flow_chart import flow_chart
    from posydon.config import PATH_TO_POSYDON_DATA

    require_number(tolerance, "The tolerance, in dex,", at_least=0, at_most=1)
    require_known(method, METHODS, "method")
    require_flag(overwrite, "overwrite")
    sections = IniFile.read(ini).as_dict() if ini else {}
    check_output(output, population, ini)
    if ".h5" not in Path(output).name:
        raise InputError(f"POSYDON's Population opens only files named *.h5, not {output}.")
    if Path(output).exists() and not overwrite:
        raise InputError(f"{output} exists. Choose another name, or say overwrite.")
    grid_file = partial(_grid_file, sections, Path(PATH_TO_POSYDON_DATA))
    translate = partial(_history_rows, tolerance=tolerance)
    with open_source(population, flow_chart()) as source:
        counts = fill(source, output, grid_file, method, translate, progress)
    log_outcomes(counts)
    return counts


def _grid_file(sections: Sections, data: Path, step: str, metallicity: float) -> Path:
    grid = step.removeprefix("step_")
    # POSYDON has no entry in [grid_paths] for the grid that starts at the overflow of two stars.
    own = sections.get(step, {}).get("grid_path") if grid == "HMS_HMS_RLO" else None
    folder = own or sections.get("grid_paths", {}).get(f"{grid}_path")
    return Path(str(folder or data / grid.replace("_", "-", 1)), f"{file_stem(metallicity)}.h5")


def _history_rows(
    values: np.ndarray,
    offsets: np.ndarray,
    columns: tuple[str, ...],
    entry: Columns,
    flipped: bool,
    tolerance: float,
) -> tuple[Columns, np.ndarray, tuple[str, ...]]:
    from posydon_tracks.plugin import history

    rows = history.history_rows(values, columns, dict(entry), flipped, offsets)
    kept = history.thinned_rows(values, columns, rows, tolerance, offsets)
    owners = offsets.searchsorted(kept, side="right") - 1
    return {name: rows[name][kept] for name in rows}, owners, history.carried_columns(rows)
