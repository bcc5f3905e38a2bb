"""What a replay reads from a population file, and the rows that it makes of it."""

import dataclasses
import logging
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from posydon_sampling.core.record import Draws
from posydon_sampling.replays.replay_check import COMPARED_NUMBERS, FINAL_WORDS, KICKS
from posydon_sampling.run.checkpoint import Checkpoint
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.description import changed_physics
from posydon_sampling.run.population_file import Part, read_description
from posydon_sampling.run.settings import SECTION
from posydon_sampling.run.simulator import Evolver, Outcomes
from posydon_sampling.run.variants import ini_of_file
from posydon_sampling.run.workers import LocalPool
from posydon_tracks.common.checks import require_whole
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.populations.tables import (
    is_needed_for_weights,
    open_population,
    read_cells,
    read_oneline,
    read_small_table,
    require_unique_index,
)
from posydon_tracks.common.populations.tally import TALLY_DRAWS
from posydon_tracks.common.populations.weights import as_selection
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import (
    MAX_DETACHED_ROWS,
    STOCK_MODULE,
    TRACK_MODULE,
    TRACK_STEPS,
    enable_tracks,
)
from posydon_tracks.ini.file import Sections
from posydon_tracks.ini.imports import imports, users_keys
from posydon_tracks.ini.stock_sections import check_stock_sections

logger = logging.getLogger(__name__)

DIFFERS, DENSE = "sampling_replay_differs", "sampling_replay_dense"
"""Fields of a replayer's ``oneline``. One that differs and is not dense gets the file's rows."""

_DETACHED_STEP = "step_detached", "posydon.binary_evol.DT.step_detached"
_INDICES_SHOWN = 10

ReplayerFactory = Callable[[IniFile, IniFile, RunConfig, pd.DataFrame], Evolver]
InputsFinder = Callable[[Sections, float], Mapping[str, str]]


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
        self._source, self._description = source, read_description(source)
        self._rows, is_of_first_release = _read_oneline(source, indices)
        self._given = _find_ini(source, self._description) if ini is None else IniFile.read(ini)
        self._given.section(SECTION)  # which has to exist
        check_stock_sections(self._given)
        self._given = ini_of_file(self._given, source, self._description)
        self._original = IniFile(self._given.text, self._given.name)
        steps = imports(self._given.as_dict()) if is_of_first_release else ()
        self._old_track_steps = [step for step in steps if step.name in TRACK_STEPS.values()]
        for step in self._old_track_steps:
            if "end_state" not in step.options:
                self._original.set(step.section, "end_state", "posydon")  # the default of 0.1.0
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

    def parts(
        self, new_replayer: ReplayerFactory, workers: int, inputs_of: InputsFinder
    ) -> Iterator[Part]:
        """Evolve the binaries, numbered by position while they wait on disk."""
        rows = self._rows
        # A replay drops no rows, so it has a `sampling_xrb_dropped` of its own.
        kept = rows.filter(regex="^sampling_(?!xrb_dropped|replay_)|^metallicity$")
        differs, is_dense = np.zeros(len(rows), bool), np.ones(len(rows), bool)
        with tempfile.TemporaryDirectory() as folder:
            store = Checkpoint(Path(folder))
            for outcomes in self._evolve(new_replayer, workers):
                [position] = outcomes.summary["index"]
                if DIFFERS in (outcomes.oneline.dtype.names or ()):
                    [(differs[position], is_dense[position])] = outcomes.oneline[[DIFFERS, DENSE]]
                if differs[position] and differs.sum() == 1:
                    self._require_same_physics(position, inputs_of)
                if not is_dense[position] and (differs[position] or outcomes.summary["failed"][0]):
                    outcomes = _with_saved_rows(outcomes, self._source, rows.index[position])
                store.add(outcomes)
            store.save()
            self._report(differs, is_dense)
            for outcomes in store.outcomes(len(rows)):
                chosen = kept.iloc[outcomes.summary["index"]]
                outcomes.summary["index"] = chosen.index
                columns = {name: column.to_numpy() for name, column in chosen.items()}
                yield outcomes, columns | {"sampling_complete": outcomes.summary["complete"]}

    def _evolve(self, new_replayer: ReplayerFactory, workers: int) -> Iterator[Outcomes]:
        rows, original = self._rows, self._original
        for metallicity, positions in rows.groupby("metallicity").indices.items():
            config = dataclasses.replace(RunConfig.from_ini(original)[0], metallicity=metallicity)
            points = np.array([config.point_of(row) for _, row in rows.iloc[positions].iterrows()])
            unused = np.zeros(len(positions))
            draws = Draws(positions, points, unused, unused, positions)
            replayer = new_replayer(original, self._dense, config, rows)
            with closing(LocalPool(replayer, workers, config.settings.binary_time_limit)) as pool:
                yield from pool.run(draws[i : i + 1] for i in range(len(draws)))

    def _require_same_physics(self, position: int, inputs_of: InputsFinder) -> None:
        """Refuse to go on if a binary differs, and the file shows that more than rounding does."""
        if saved := self._description:
            sections = {k: v for k, v in self._given.as_dict().items() if k != SECTION}
            if change := changed_physics(
                saved, sections, inputs_of(sections, saved["metallicity"])
            ):
                index = self._rows.index[position]
                raise InputError(f"Binary {index} does not evolve as it did: {change}.")

    def _report(self, differs: np.ndarray, is_dense: np.ndarray) -> None:
        # Rounding spares most binaries, so with nothing to compare the ini to, this is the sign.
        is_unchecked = self._description is None and not self._old_track_steps
        if is_unchecked and len(differs) > 1 and differs.all():
            raise InputError(
                f"Each of the {len(differs)} binaries does not evolve as it did. The steps of "
                f"{self._given.name}, the grids or POSYDON probably differ from the run's."
            )
        if differs.any():
            logger.warning(
                "%s went another way than in the run, and are marked in %s. Another kind of "
                "processor does that, and so do other steps, grids or releases.",
                *(self._listed(differs), DIFFERS),
            )
        if not is_dense.all():
            logger.warning(
                "%s keep the run's own rows, since a dense history would end otherwise. They "
                "are False in %s.",
                *(self._listed(~is_dense), DENSE),
            )

    def _listed(self, chosen: np.ndarray) -> str:
        indices = [*map(str, self._rows.index[chosen][:_INDICES_SHOWN])]
        indices += ["..."] * int(chosen.sum() > _INDICES_SHOWN)
        return f"{chosen.sum():,} of {len(chosen):,} binaries ({', '.join(indices)})"


def _read_oneline(path: PathLike, indices: Sequence[int] | None) -> tuple[pd.DataFrame, bool]:
    """Return the chosen binaries' oneline rows, or the hits', and whether 0.1.0 wrote them."""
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
    positions = np.flatnonzero(oneline.index.isin(wanted))
    words = read_cells(path, positions, sorted({*FINAL_WORDS, "state_f"}))
    return as_selection(path, oneline, wanted).join(words), TALLY_DRAWS not in oneline


def _is_needed(column: str) -> bool:
    is_compared = column.removesuffix("_f") in (*COMPARED_NUMBERS, *KICKS, "FAILED")
    return is_compared or is_needed_for_weights(column)


def _find_ini(path: Path, description: Mapping[str, Any] | None) -> IniFile:
    """Return the ini saved in a population file, or else the one that lies beside it."""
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


def loads_only_own_code(ini: IniFile) -> bool:
    """Say whether an ini imports no code of the user's, and names no place to read a pickle."""
    check_stock_sections(ini)
    return not users_keys(ini.as_dict()) and not any(
        value and re.search("^kwargs|^absolute_import|path|filename", key)
        for values in ini.as_dict().values()
        for key, value in values.items()
    )


def _dense(original: IniFile, detached_rows: int) -> IniFile:
    """Return the ini with POSYDON's grid and detached steps made dense; a user's own stay."""
    ini = IniFile(original.text, original.name)
    steps = [step for step in imports(ini.as_dict()) if not step.is_file]
    for step in steps:
        is_stock = step.source == STOCK_MODULE and step.name in TRACK_STEPS
        if is_stock:
            ini.set(step.section, "end_state", "posydon")  # as in the run
        if is_stock or step.source == TRACK_MODULE:
            ini.set(step.section, "track_tolerance", 0)
        elif (step.section, step.source) == _DETACHED_STEP and not step.options.get("dt"):
            ini.set(step.section, "n_o_steps_history", detached_rows)
    if {STOCK_MODULE, TRACK_MODULE} & {step.source for step in steps}:
        enable_tracks(ini)
    return ini


def _with_saved_rows(outcomes: Outcomes, source: PathLike, index: int) -> Outcomes:
    """Return one binary's `outcomes` with the rows that it has in `source`, under `index`.

    Columns that the file lacks are NaN, but for the replay's own flags.
    """
    with open_population(source, "history", "oneline") as store:
        history, oneline = (_select(store, name, index) for name in ("history", "oneline"))
    failed = bool(oneline["FAILED"].item())
    summary = outcomes.summary.copy()
    summary["n_rows"], summary["failed"] = len(history), failed
    summary["complete"] = oneline["sampling_complete"].item()
    names = outcomes.oneline.dtype.names or ()
    kept = {name: outcomes.oneline[name] for name in names if name.startswith("sampling_")}
    own = oneline.drop(columns=oneline.filter(like="sampling_replay_").columns)
    return Outcomes(
        summary,
        _like(outcomes.oneline, kept | dict(own.items()), 1),
        _like(outcomes.history, dict(history.items()), len(history)),
        np.array([b"Failed in the run"] * failed, "S"),
    )


def _select(store: pd.HDFStore, name: str, index: int) -> pd.DataFrame:
    if store.get_storer(name).is_table:
        return store.select(name, where=f"index == {int(index)}")
    return store[name].loc[[index]]


def _like(table: np.ndarray, columns: Mapping[str, Any], n_rows: int) -> np.ndarray:
    """Return `columns` as a structured array with the fields of `table`."""
    names, arrays = table.dtype.names or (), []
    for name in names:
        kind = table.dtype[name].kind
        values = columns.get(name, np.full(n_rows, np.nan if kind in "fS" else 0))
        if kind == "S":
            arrays.append(np.array([str(value).encode() for value in values]))
        else:
            arrays.append(np.asarray(values, table.dtype[name]))
    return np.asarray(np.rec.fromarrays(arrays, names=list(names)))  # type: ignore[call-overload]
