"""A replay's binaries and settings, and the rows that it makes of them."""

import dataclasses
import logging
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.recfunctions import drop_fields
from scipy.special import bdtrc
from tqdm import tqdm

from posydon_sampling.core.record import Draws
from posydon_sampling.replays.chosen import TRACK_MARK, Chosen, StockConfig
from posydon_sampling.replays.inis import dense_ini, find_ini, grid_sections
from posydon_sampling.replays.replay_check import DENSE, DIFFERS, FLAGS, STOPPED
from posydon_sampling.replays.saved_rows import with_saved_rows
from posydon_sampling.run.checkpoint import Checkpoint
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.description import changed_physics
from posydon_sampling.run.population_file import Part, read_description
from posydon_sampling.run.settings import SECTION
from posydon_sampling.run.simulator import Evolver, Outcomes
from posydon_sampling.run.variants import ini_of_file
from posydon_sampling.run.workers import LocalPool
from posydon_tracks.common.checks import require_number, require_whole
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import MAX_DETACHED_ROWS
from posydon_tracks.ini.file import Sections
from posydon_tracks.ini.step_options import TRACK_DEFAULTS
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION, check_stock_sections

logger = logging.getLogger(__name__)

_INDICES_SHOWN = 10
# Another kind of processor changes the digits of a fifth of the binaries, and never of half.
_MOST_THAT_DIFFER, _CHANCE_OF_REFUSING_WRONGLY = 0.5, 1e-4

ReplayerFactory = Callable[[IniFile, RunConfig, pd.DataFrame, Sequence[str]], Evolver]
InputsFinder = Callable[[Sections, float], Mapping[str, str]]


class ReplayPlan:
    """The binaries to replay and the settings for it, checked. The arguments are `replay`'s.

    Attributes
    ----------
    tables : dict of DataFrame
        The small tables of the new population file.
    """

    def __init__(
        self,
        source: Path,
        indices: Sequence[int] | None,
        ini: PathLike | None,
        detached_rows: int | None = None,
        target: Any = None,
        tolerance: float | None = None,
    ) -> None:
        if detached_rows is not None:
            detached_rows = require_whole(detached_rows, "detached_rows", 2, MAX_DETACHED_ROWS)
        self._source, self._description = source, read_description(source)
        self._chosen = chosen = Chosen.read(source, indices, target)
        self._rows, self.tables = chosen.rows, chosen.tables
        if tolerance is None:
            tolerance = TRACK_DEFAULTS["track_tolerance"] if chosen.is_stock else 0
        require_number(tolerance, "The tolerance", at_least=0)

        given = IniFile.read(ini) if ini else find_ini(source, self._description, chosen.is_stock)
        check_stock_sections(given)
        if chosen.is_stock:
            self._require_same_time_limit(given)
        else:
            given = ini_of_file(given, source, self._description)
        self._given = given
        self._stock_grids, tracks = grid_sections(given, False), grid_sections(given, True)
        selected = given.get("BinaryStar_output", "scalar_names") or ()
        if TRACK_MARK in selected and TRACK_MARK not in self._rows:  # Enabled since the run.
            self._stock_grids, tracks = self._stock_grids + tracks, []
        self._old_tracks = tracks if chosen.is_of_first_release else []
        # Release 0.1.0 kept POSYDON's end states by default.
        unset = [section for section in self._old_tracks if given.get(section, "end_state") is None]
        self._dense = dense_ini(given, self._stock_grids + unset, tolerance, detached_rows)

    def parts(
        self, new_replayer: ReplayerFactory, workers: int, inputs_of: InputsFinder
    ) -> Iterator[Part]:
        """Evolve the binaries, numbered by position while they wait on disk."""
        rows = self._rows
        flags = {name: np.full(len(rows), name == DENSE) for name in FLAGS}
        with tempfile.TemporaryDirectory() as folder:
            store = Checkpoint(Path(folder))
            evolved = tqdm(
                self._evolve(new_replayer, workers), total=len(rows), delay=5, disable=None
            )
            for n_done, outcomes in enumerate(evolved, start=1):
                [position] = outcomes.summary["index"]
                for name in flags.keys() & (outcomes.oneline.dtype.names or ()):
                    [flags[name][position]] = outcomes.oneline[name]
                if flags[DIFFERS][position]:
                    self._require_same_physics(position, flags[DIFFERS].sum(), n_done, inputs_of)
                if not flags[DENSE][position]:
                    outcomes = with_saved_rows(outcomes, self._source, rows.index[position])
                store.add(outcomes)
            store.save()
            self._report(flags)
            yield from map(self._as_part, store.outcomes(len(rows)))

    def _evolve(self, new_replayer: ReplayerFactory, workers: int) -> Iterator[Outcomes]:
        first = (StockConfig if self._chosen.is_stock else RunConfig).from_ini(self._dense)[0]
        for metallicity, positions in self._rows.groupby("metallicity").indices.items():
            config = dataclasses.replace(first, metallicity=metallicity)
            points, unused = self._chosen.points(config, positions), np.zeros(len(positions))
            draws = Draws(positions, points, unused, unused, positions)
            replayer = new_replayer(self._dense, config, self._rows, self._stock_grids)
            with closing(LocalPool(replayer, workers, config.settings.binary_time_limit)) as pool:
                yield from pool.run(draws[i : i + 1] for i in range(len(draws)))

    def _as_part(self, outcomes: Outcomes) -> Part:
        """Give binaries back their indices, and the columns that hold their weights."""
        rows = self._rows.iloc[outcomes.summary["index"]]
        outcomes.summary["index"] = rows.index
        if self._chosen.is_stock:
            names = outcomes.oneline.dtype.names or ()
            own = [name for name in names if name.startswith("sampling_") and name not in FLAGS]
            plain = dataclasses.replace(outcomes, oneline=drop_fields(outcomes.oneline, own))
            return plain, {"metallicity": rows["metallicity"].to_numpy()}
        # A replay drops no rows, so it has a `sampling_xrb_dropped` of its own.
        kept = rows.filter(regex="^sampling_(?!xrb_dropped|replay_)|^metallicity$")
        columns = {name: column.to_numpy() for name, column in kept.items()}
        return outcomes, columns | {"sampling_complete": outcomes.summary["complete"]}

    def _require_same_time_limit(self, ini: IniFile) -> None:
        """Check the one setting of the evolution that a stock file has saved."""
        key = "max_simulation_time"
        saved = self.tables["ini_parameters"][key].iloc[0]
        if (now := ini.get(OPTIONS_SECTION, key, saved)) != saved:
            raise InputError(
                f"{ini.name} is not the ini of {self._source}: {key} was {saved:g} and "
                f"is now {now}. Name the run's ini with --ini."
            )

    def _require_same_physics(
        self, position: int, n_differing: int, n_done: int, inputs_of: InputsFinder
    ) -> None:
        """Refuse to go on once a binary differs, if more than rounding is seen to do that."""
        if saved := self._description:
            sections = {k: v for k, v in self._given.as_dict().items() if k != SECTION}
            if n_differing == 1 and (
                change := changed_physics(
                    saved, sections, inputs_of(sections, saved["metallicity"])
                )
            ):
                index = self._rows.index[position]
                raise InputError(f"Binary {index} does not evolve as it did: {change}.")
        elif not self._old_tracks and (
            1 < n_differing == len(self._rows)
            or bdtrc(n_differing - 1, n_done, _MOST_THAT_DIFFER) < _CHANCE_OF_REFUSING_WRONGLY
        ):
            raise InputError(
                f"Each of {n_differing:,} binaries, of {n_done:,} tried, does not evolve as it "
                f"did. The steps of {self._given.name}, the grids or POSYDON probably differ from "
                "the run's."
            )

    def _report(self, flags: Mapping[str, np.ndarray]) -> None:
        for name, chosen, text in (
            (
                DIFFERS,
                flags[DIFFERS],
                "went another way than in the run. Another kind of processor does that, and so do "
                "other steps, grids or releases.",
            ),
            (
                STOPPED,
                flags[STOPPED],
                "reach max_simulation_time inside a grid, where POSYDON's own step had moved "
                "them to the nearest run of the grid.",
            ),
            (DENSE, ~flags[DENSE], "keep the run's own rows, since they would end otherwise."),
        ):
            if chosen.any():
                logger.warning("%s %s See the column %s.", self._listed(chosen), text, name)

    def _listed(self, chosen: np.ndarray) -> str:
        indices = [*map(str, self._rows.index[chosen][:_INDICES_SHOWN])]
        indices += ["..."] * int(chosen.sum() > _INDICES_SHOWN)
        return f"{chosen.sum():,} of {len(chosen):,} binaries ({', '.join(indices)})"
