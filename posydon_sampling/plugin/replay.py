"""Chosen binaries of a population, evolved again with dense histories."""

import dataclasses
import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from posydon.binary_evol.binarystar import BinaryStar

from posydon_sampling.draws.record import Draws
from posydon_sampling.driver.checkpoint import Checkpoint
from posydon_sampling.driver.forks import ForkPool
from posydon_sampling.driver.population_file import Part, write_population
from posydon_sampling.driver.replay import (
    FATE_NUMBERS,
    FATE_STATES,
    KICKS,
    find_ini,
    has_row,
    is_close,
    read_rows,
)
from posydon_sampling.driver.simulator import Outcomes
from posydon_sampling.plugin.conversion import TEXT_WIDTHS
from posydon_sampling.plugin.retracing import Player, Recorder
from posydon_sampling.plugin.rows import binary_rows
from posydon_sampling.plugin.simulator import CUT_SHORT, PosydonSimulator
from posydon_sampling.studies.settings import SECTION
from posydon_sampling.studies.study import Study
from posydon_sampling.targets.names import swap_stars
from posydon_tracks.base.checks import whole_number
from posydon_tracks.base.errors import InputError
from posydon_tracks.base.files import PathLike, check_output
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import MAX_DETACHED_ROWS, STOCK_MODULE, TRACK_MODULE, enable_tracks
from posydon_tracks.populations.weights import read_small_table

logger = logging.getLogger(__name__)

DETACHED_ROWS = 100
_DETACHED_MODULE = "posydon.binary_evol.DT.step_detached"


def replay(
    population: PathLike,
    indices: Sequence[int] | None = None,
    output: PathLike | None = None,
    ini: PathLike | None = None,
    detached_rows: int = DETACHED_ROWS,
    workers: int = 1,
    overwrite: bool = False,
) -> Path:
    """Evolve binaries again, with the same kicks and fate, into a population file of their own.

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
    source = Path(population)
    output = Path(output or f"{source.stem}_replay.h5")
    detached_rows = whole_number(detached_rows, "detached_rows", 2, MAX_DETACHED_ROWS)
    workers = whole_number(workers, "The number of workers", 1)
    rows = read_rows(source, indices)
    if output.suffix != ".h5":
        raise InputError(f"POSYDON opens only files that end in .h5, unlike {output}.")
    check_output(output, source, ini)
    if output.exists() and not overwrite:
        raise InputError(f"{output} exists. Choose another name with -o, or add --overwrite.")
    original = find_ini(source) if ini is None else IniFile.read(ini)
    original.section(SECTION)
    # The verdicts come from the file, so no function of the user's is needed.
    for key, value in {"target": "XRB", "warm_start": None, "keep_histories": "all"}.items():
        original.set(SECTION, key, value)
    dense = _dense(original, detached_rows)

    tables = {
        name: read_small_table(source, name) for name in ("ini_parameters", "mass_per_metallicity")
    }
    counts = rows["metallicity"].value_counts()
    masses = tables["mass_per_metallicity"]
    masses["number_of_systems"] = counts.reindex(masses.index, fill_value=0)
    write_population(output, _parts(original, dense, rows, workers), tables, TEXT_WIDTHS, None)
    logger.info("Wrote %s", output)
    return output


def _dense(original: IniFile, detached_rows: int) -> IniFile:
    """Return the ini with POSYDON's grid and detached steps made dense; a user's own stay."""
    ini = IniFile(original.text, original.name)
    modules = {
        section: ini.get(section, "import", [None])[0]
        for section in ini.sections()
        if ini.get(section, "absolute_import") is None
    }
    if {STOCK_MODULE, TRACK_MODULE} & set(modules.values()):
        enable_tracks(ini)
    for section in ini.sections():
        if TRACK_MODULE in (ini.get(section, "import") or ()):
            ini.set(section, "track_tolerance", 0)
    if modules.get("step_detached") == _DETACHED_MODULE and not ini.get("step_detached", "dt"):
        ini.set("step_detached", "n_o_steps_history", detached_rows)
    return ini


def _parts(original: IniFile, dense: IniFile, rows: pd.DataFrame, workers: int) -> Iterator[Part]:
    """Evolve the binaries of `rows`, numbered by position while they wait on disk."""
    kept = rows.filter(regex="^sampling_(?!xrb_dropped$)|^metallicity$")
    with tempfile.TemporaryDirectory() as folder:
        store = Checkpoint(Path(folder))
        for metallicity, positions in rows.groupby("metallicity").indices.items():
            study = dataclasses.replace(Study.from_ini(original)[0], metallicity=metallicity)
            points = np.array(
                [study.point_of(row)[0] for _, row in rows.iloc[positions].iterrows()]
            )
            unused = np.zeros(len(positions))
            draws = Draws(positions, points, unused, unused, positions)
            replayer = _Replayer(original, dense, study, rows)
            with closing(ForkPool(replayer, workers, study.settings.binary_time_limit)) as pool:
                for outcomes in pool.run(draws[i : i + 1] for i in range(len(draws))):
                    store.add(outcomes)
        store.save()
        for outcomes in store.outcomes(len(rows)):
            chosen = kept.iloc[outcomes.summary["index"]]
            outcomes.summary["index"] = chosen.index
            columns = {name: column.to_numpy() for name, column in chosen.items()}
            yield outcomes, columns | {"sampling_complete": outcomes.summary["complete"]}


class _Replayer:
    """Evolves each binary as the run did, then densely along the same steps."""

    def __init__(self, original: IniFile, dense: IniFile, study: Study, rows: pd.DataFrame) -> None:
        self._plain, self._dense = PosydonSimulator(original, study), PosydonSimulator(dense, study)
        self._ini_name, self._rows = original.name, rows

    def load(self) -> None:
        self._plain.load()
        self._dense.load(beside=self._plain)
        recorder = Recorder(self._plain.population.RNG)
        self._plain.add_hook(recorder)
        self._dense.add_hook(Player(self._dense.population.RNG, recorder))

    def simulate(self, draws: Draws) -> Outcomes:
        return self._dense.outcomes(map(self._replay, draws.points, draws.index))

    def abandon(self, draws: Draws, reason: str) -> Outcomes:
        row = self._rows.iloc[draws.index[0]]
        if not row["FAILED"]:
            raise InputError(f"Binary {row.name} could not be replayed: {reason}.")
        return self._dense.abandon(draws, reason)

    def _replay(self, point: np.ndarray, position: int) -> BinaryStar:
        row = self._rows.iloc[position]
        draw = point, row["sampling_index"], row["sampling_seed"]
        plain = self._plain.evolve(*draw)
        if not (row["FAILED"] or _repeats(plain, row)):
            raise InputError(
                f"Binary {row.name} does not evolve as it did. The steps of {self._ini_name}, the "
                "grids or POSYDON differ from the run's."
            )
        binary = self._dense.evolve(*draw)
        if not _same_fate(binary, plain):
            logger.warning(
                "Binary %d keeps the run's own rows, since a dense history would end otherwise. "
                "That happens when POSYDON's own step stops a binary inside a grid; a run with "
                "`posydon-tracks enable` avoids it.",
                row.name,
            )
            binary = plain
        binary.index = position
        return binary


def _repeats(binary: BinaryStar, row: pd.Series) -> bool:
    """Say whether a binary has the kicks and the last row that the population file gives it."""
    finished = row.get("event_f", "END" if row["sampling_complete"] else CUT_SHORT) != CUT_SHORT
    last = {name.removesuffix("_f"): value for name, value in row.items() if name.endswith("_f")}
    kicks = [
        is_close(star.natal_kick_velocity, row[name])
        for star, name in zip((binary.star_1, binary.star_2), KICKS, strict=True)
        if pd.notna(row.get(name))
    ]
    history = binary_rows(binary)
    if all(kicks) and has_row(history, last, at_end=finished):
        return True
    # A merger after the cut may have swapped the two stars' whole histories.
    return not finished and has_row(history, {swap_stars(k): v for k, v in last.items()}, False)


def _same_fate(binary: BinaryStar, other: BinaryStar) -> bool:
    history = binary_rows(other)
    last = {name: history[name][-1] for name in (*FATE_NUMBERS, *FATE_STATES)}
    return binary.state == other.state and has_row(binary_rows(binary), last, at_end=True)
