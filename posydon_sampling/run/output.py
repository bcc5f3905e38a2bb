"""The population file of one variant at one metallicity, written from the run's checkpoint."""

import dataclasses
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from posydon_sampling.core.record import Draws, Record
from posydon_sampling.run.checkpoint import Checkpoint
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.description import description_of_variant
from posydon_sampling.run.population_file import (
    OWN_TABLES,
    Part,
    mass_table,
    read_description,
    write_population,
)
from posydon_sampling.run.side_by_side import SideBySide, of_variant
from posydon_sampling.run.simulator import summary_outcomes
from posydon_sampling.targets import Verdict
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import check_output
from posydon_tracks.common.hdf5 import open_hdf5
from posydon_tracks.common.populations.tally import tally_columns
from posydon_tracks.ini.data_files import file_stem

logger = logging.getLogger(__name__)


class Output:
    """The file of the variant `name`, which is empty for a run without variants."""

    def __init__(self, name: str, variants: SideBySide, checkpoint: Checkpoint) -> None:
        self.name = name
        self.path = Path(name, f"{file_stem(variants.config.metallicity)}_population.h5")
        self._variants, self._checkpoint = variants, checkpoint
        self._position = list(variants.inis).index(name)

    def prepare(self) -> None:
        """Make the folder, and refuse a file that could not be written."""
        folder = self.path.parent
        if not folder.is_dir() and (folder.exists() or folder.is_symlink()):
            raise InputError(f"The variant {self.name!r} needs a folder, but {folder} is none.")
        folder.mkdir(exist_ok=True)
        check_output(self.path)

    def description(self) -> dict[str, Any] | None:
        """Return the description of the run that wrote the file, if it did so under this name."""
        written = read_description(self.path)
        if written is None or written.get("variant", "") != self.name:
            return None
        return dict(written | written.get("whole_run", {}))

    def n_written(self) -> int:
        """Return how many binaries the file holds."""
        with open_hdf5(self.path) as file:
            return len(file["oneline/table"])

    def keep_users_tables(self) -> None:
        """Set the shorter run's file aside if it holds results, such as transients, of its own."""
        if not self.path.exists():
            return
        with open_hdf5(self.path) as file:
            if set(file) <= OWN_TABLES:
                return
        kept = self.path.with_stem(f"{self.path.stem}_{self.n_written()}")
        if kept.exists():
            raise InputError(
                f"{self.path} holds tables of yours. Move it, and start the run again."
            )
        self.path.rename(kept)
        logger.info("The shorter run, with the tables added to it, is now %s", kept)

    def write(self, draws: Draws, description: Mapping[str, Any]) -> None:
        """Write the run's first `draws`."""
        simulator, config = self._variants.simulators[self._position], self._variants.config
        options = {**config.options, "number_of_binaries": len(draws)}
        config = dataclasses.replace(config, options=options, seed=description["seed"])
        masses = mass_table(config, draws.points)
        parameters = pd.DataFrame([{**simulator.ini_parameters, "number_of_binaries": config.n}])
        tables = {"ini_parameters": parameters, "mass_per_metallicity": masses}
        self.prepare()
        for leftover in self.path.parent.glob(f".{self.path.stem}.*.partial.h5"):
            leftover.unlink()
        # A run of 0.1.0 comes back with the columns that it had.
        tally = tally_columns(len(draws), masses["simulated_mass"].item())
        parts = self._parts(config, draws, tally if "inputs" in description else {})
        own = description_of_variant(description, self.name)
        write_population(self.path, parts, tables, simulator.text_widths, own)
        logger.info("Wrote %s", self.path)

    def _parts(self, config: RunConfig, draws: Draws, tally: Mapping[str, Any]) -> Iterator[Part]:
        # After a stop rule or an extension the shares do not add up to the number of draws.
        scale, n_variants = len(draws) / draws.shares.sum(), len(self._variants.inis)
        for of_all in self._checkpoint.outcomes(len(draws) * n_variants):
            if not len(outcomes := of_variant(of_all, self._position, n_variants)):
                continue
            rows = draws[outcomes.summary["index"]]
            rows = dataclasses.replace(
                rows, weights=rows.weights * scale, shares=rows.shares * scale
            )
            told: dict[str, Any] = summary_outcomes(outcomes.summary)
            record = Record.of(rows, len(config.targets), **told)
            own = {
                "sampling_complete": outcomes.summary["complete"],
                "metallicity": config.metallicity,
                **tally,
            }
            yield outcomes, config.columns(rows, Verdict.of(record)) | own
