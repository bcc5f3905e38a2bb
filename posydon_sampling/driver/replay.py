"""What a replay reads from a population file, and the rows that it makes of it."""

import dataclasses
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from posydon_sampling.draws.record import Draws
from posydon_sampling.driver.checkpoint import Checkpoint
from posydon_sampling.driver.fates import FATE_NUMBERS, FINAL_WORDS, KICKS
from posydon_sampling.driver.foreign_code import loads_only_own_code
from posydon_sampling.driver.forks import ForkPool
from posydon_sampling.driver.population_file import Part, read_description
from posydon_sampling.driver.simulator import Evolver
from posydon_sampling.studies.settings import SECTION
from posydon_sampling.studies.study import Study
from posydon_tracks.base.checks import require_whole
from posydon_tracks.base.errors import InputError
from posydon_tracks.base.files import PathLike
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import MAX_DETACHED_ROWS, STOCK_MODULE, TRACK_MODULE, enable_tracks
from posydon_tracks.populations.tables import (
    read_cells,
    read_oneline,
    read_small_table,
    require_unique_index,
)
from posydon_tracks.populations.weights import (
    is_needed_for_weights,
    planned_draws,
    simulated_masses,
)

_DETACHED_MODULE = "posydon.binary_evol.DT.step_detached"

ReplayerFactory = Callable[[IniFile, IniFile, Study, pd.DataFrame], Evolver]


class ReplayPlan:
    """The binaries to replay and the settings for it, checked. The arguments are `replay`'s.

    Attributes
    ----------
    tables : dict of DataFrame
        The small tables of the new population file.
    """

    def __init__(
        self, source: Path, indices: Sequence[int] | None, ini: PathLike | None, detached_rows: int
    ) -> None:
        detached_rows = require_whole(detached_rows, "detached_rows", 2, MAX_DETACHED_ROWS)
        self._rows = _read_rows(source, indices)
        self._original = _find_ini(source) if ini is None else IniFile.read(ini)
        self._original.section(SECTION)  # which has to exist
        # The verdicts come from the file, so no function of the user's is needed.
        for key, value in {"target": "XRB", "warm_start": None, "keep_histories": "all"}.items():
            self._original.set(SECTION, key, value)
        self._dense = _dense(self._original, detached_rows)
        masses = read_small_table(source, "mass_per_metallicity")
        counts = self._rows["metallicity"].value_counts().reindex(masses.index, fill_value=0)
        self.tables = {
            "ini_parameters": read_small_table(source, "ini_parameters"),
            "mass_per_metallicity": masses.assign(number_of_systems=counts),
        }

    def parts(self, new_replayer: ReplayerFactory, workers: int) -> Iterator[Part]:
        """Evolve the binaries, numbered by position while they wait on disk."""
        rows, original = self._rows, self._original
        # A replay drops no rows, so it has a `sampling_xrb_dropped` of its own.
        kept = rows.filter(regex="^sampling_|^metallicity$")
        kept = kept.drop(columns="sampling_xrb_dropped", errors="ignore")
        with tempfile.TemporaryDirectory() as folder:
            store = Checkpoint(Path(folder))
            for metallicity, positions in rows.groupby("metallicity").indices.items():
                study = dataclasses.replace(Study.from_ini(original)[0], metallicity=metallicity)
                points = np.array(
                    [study.point_of(row)[0] for _, row in rows.iloc[positions].iterrows()]
                )
                unused = np.zeros(len(positions))
                draws = Draws(positions, points, unused, unused, positions)
                replayer = new_replayer(original, self._dense, study, rows)
                with closing(ForkPool(replayer, workers, study.settings.binary_time_limit)) as pool:
                    for outcomes in pool.run(draws[i : i + 1] for i in range(len(draws))):
                        store.add(outcomes)
            store.save()
            for outcomes in store.outcomes(len(rows)):
                chosen = kept.iloc[outcomes.summary["index"]]
                outcomes.summary["index"] = chosen.index
                columns = {name: column.to_numpy() for name, column in chosen.items()}
                yield outcomes, columns | {"sampling_complete": outcomes.summary["complete"]}


def _read_rows(path: PathLike, indices: Sequence[int] | None) -> pd.DataFrame:
    """Return what a replay needs of the chosen binaries' oneline rows, or of the hits'."""
    oneline = read_oneline(path, _is_needed)
    if "sampling_seed" not in oneline:
        raise InputError(f"{path} is not importance-sampled, so its random numbers are not known.")
    wanted = np.unique(oneline.index[oneline["sampling_hit"]] if indices is None else indices)
    if not len(wanted):
        raise InputError(f"{path} has no hits." if indices is None else "Give a binary's index.")
    if wanted.dtype.kind not in "iu":
        raise InputError("The index of a binary is a whole number.")
    if len(absent := np.setdiff1d(wanted, oneline.index)):
        raise InputError(f"{path} has no binary with index {absent[0]}.")
    require_unique_index(path, oneline)
    rows = _with_same_weights(oneline.loc[wanted], simulated_masses(path, oneline))
    return rows.join(read_cells(path, np.flatnonzero(oneline.index.isin(wanted)), FINAL_WORDS))


def _with_same_weights(rows: pd.DataFrame, masses: pd.Series) -> pd.DataFrame:
    """Return rows that, read as a selection, have the weights per Msun that their file gave them.

    That takes a factor if the file lacks tasks, or holds runs of which no binary is chosen.
    """
    rows = rows.copy()
    for metallicity, own in rows.groupby("metallicity"):
        factor = planned_draws(own) * own["sampling_mean_mass"].iloc[0] / masses[metallicity]
        rows.loc[own.index, ["sampling_weight", "sampling_share"]] *= factor
    return rows


def _is_needed(column: str) -> bool:
    is_fate = column.removesuffix("_f") in (*FATE_NUMBERS, *KICKS, "FAILED")
    return is_fate or is_needed_for_weights(column)


def _find_ini(path: Path) -> IniFile:
    """Return the ini saved in a population file, or else the one that lies beside it."""
    description = read_description(path)
    if description is not None:
        ini = IniFile(description["ini"], f"the ini saved in {path}")
        if not loads_only_own_code(ini):
            raise InputError(
                f"The run of {path} used steps, hooks or grids of its own. Since those are code, "
                "name its ini file with --ini."
            )
        return ini
    beside = [
        candidate
        for candidate in sorted(path.parent.glob("*.ini"))
        if f"[{SECTION}]".encode() in candidate.read_bytes()
    ]
    if len(beside) != 1:
        raise InputError(f"{path} does not hold its ini file. Name it with --ini.")
    return IniFile.read(beside[0])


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
