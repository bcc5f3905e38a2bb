"""From an ini file to a population file for each metallicity, through checkpoints."""

import dataclasses
import logging
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from posydon_sampling.draws.record import Record
from posydon_sampling.driver.checkpoint import Checkpoint
from posydon_sampling.driver.executors import ExecutorPool
from posydon_sampling.driver.foreign_code import foreign_imports
from posydon_sampling.driver.forks import ForkPool
from posydon_sampling.driver.generations import run_generations
from posydon_sampling.driver.identity import describe, obstacle
from posydon_sampling.driver.population_file import (
    OWN_TABLES,
    Part,
    mass_table,
    read_description,
    write_population,
)
from posydon_sampling.driver.simulator import Simulator
from posydon_sampling.population import file_stem
from posydon_sampling.studies.settings import SECTION
from posydon_sampling.studies.study import Study
from posydon_sampling.targets import Verdict
from posydon_tracks.base.checks import require_whole
from posydon_tracks.base.errors import InputError
from posydon_tracks.base.hdf5 import open_hdf5
from posydon_tracks.ini import IniFile

logger = logging.getLogger(__name__)

MAX_WORKERS = 100_000
UNKNOWN_EXECUTOR_SIZE = 256

SimulatorFactory = Callable[[IniFile, Study], Simulator]


def run_studies(
    ini: IniFile,
    new_simulator: SimulatorFactory,
    workers: int | None = None,
    executor: Executor | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Run, resume or extend each metallicity in the current folder; return the files.

    All metallicities are checked before any is begun.
    """
    if workers is None:
        workers = 1 if executor is None else getattr(executor, "num_workers", UNKNOWN_EXECUTOR_SIZE)
    workers = require_whole(workers, "The number of workers", 1, MAX_WORKERS)
    runs = [_Run(ini, study, new_simulator) for study in Study.from_ini(ini)]
    if (foreign := foreign_imports(ini)) and ini.get(SECTION, "prune") is None:
        logger.info(
            "No binary is cut short, since %s brings in code of your own. If that revives no "
            "merged or disrupted binary and collapses no white dwarf, set prune = True.",
            foreign[0],
        )
    with ExitStack() as locks:
        for run in runs:
            locks.enter_context(run.checkpoint.locked())
        if overwrite:
            # A killed run goes on under the same command, --overwrite included.
            all_finished = all(run.checkpoint.is_finished for run in runs)
            for run in runs:
                if all_finished or not run.matches_checkpoint():
                    run.checkpoint.clear()
        for run in [run for run in runs if run.has_work(overwrite)]:
            run.complete(workers, executor, overwrite)
    return [run.path for run in runs]


class _Run:
    """One metallicity's population file and checkpoint."""

    def __init__(self, ini: IniFile, study: Study, new_simulator: SimulatorFactory) -> None:
        stem = file_stem(study.metallicity)
        self.path = Path(f"{stem}_population.h5")
        self.checkpoint = Checkpoint(Path(f"{stem}_checkpoint"))
        self._ini, self._study, self._new_simulator = ini, study, new_simulator
        self._description = describe(ini, study, new_simulator(ini, study).identity)

    def matches_checkpoint(self) -> bool:
        """Say whether the checkpoint has this run's settings and budget."""
        saved, wanted = self.checkpoint.description(), self._description
        return (
            saved is not None
            and not obstacle(saved, wanted)
            and saved["budget"] == wanted["budget"]
        )

    def has_work(self, overwrite: bool) -> bool:
        """Say whether anything is left to do, and refuse to harm another run's files."""
        saved, wanted = self.checkpoint.description(), self._description
        if saved is not None and (reason := obstacle(saved, wanted)):
            raise InputError(
                f"Cannot go on from {self.checkpoint.folder}: {reason}. Undo the change, or "
                "start afresh with --overwrite."
            )
        if not self.path.exists() or (overwrite and not self.checkpoint.is_finished):
            return True
        written = read_description(self.path)
        if written is None or (saved is not None and written["seed"] != saved["seed"]):
            reason = "it comes from another run"
        else:
            reason = obstacle(written, wanted)
            if reason is None and written["budget"] == wanted["budget"]:
                logger.info("%s is finished. Raise number_of_binaries to extend it.", self.path)
                return False
            if reason is None and saved is None:
                reason = f"extending it needs {self.checkpoint.folder}, which is gone"
        if reason is not None and not overwrite:
            raise InputError(f"{self.path} exists, and {reason}. Move it, or add --overwrite.")
        return True

    def complete(self, workers: int, executor: Executor | None, overwrite: bool) -> None:
        """Evolve what is left, and write the population file."""
        saved = self.checkpoint.description()
        description = self._description | {key: saved[key] for key in ("seed", "first_n") if saved}
        study = dataclasses.replace(self._study, seed=description["seed"])
        stop_rules = {key: value for key, value in description["budget"].items() if key != "n"}
        sampler = study.new_sampler(first_n=description["first_n"], **stop_rules)
        if saved is None:
            self.checkpoint.clear()
        self.checkpoint.describe(description)

        simulator = self._new_simulator(self._ini, study)
        setup = simulator, workers, study.settings.binary_time_limit
        pool = ForkPool(*setup) if executor is None else ExecutorPool(*setup, executor)
        progress = run_generations(study, sampler, self.checkpoint, pool)
        logger.info("%s", sampler.result(study.targets.names).summary())
        if progress.n_failed:
            logger.info("The commonest error: %s", progress.commonest_error)

        # Asking again refuses a file that another program wrote in the meantime.
        if not overwrite and self.has_work(overwrite) and self.path.exists():
            self._keep_users_tables()
        self._write(study, sampler.record, simulator, description)

    def _write(
        self, study: Study, record: Record, simulator: Simulator, description: Mapping[str, Any]
    ) -> None:
        study = dataclasses.replace(
            study, options={**study.options, "number_of_binaries": len(record)}
        )
        tables = {
            "ini_parameters": pd.DataFrame(
                [{**simulator.ini_parameters, "number_of_binaries": study.n}]
            ),
            "mass_per_metallicity": mass_table(study, record.points),
        }
        for leftover in Path().glob(f".{self.path.stem}.*.partial.h5"):
            leftover.unlink()
        parts = self._parts(study, record)
        write_population(self.path, parts, tables, simulator.text_widths, description)
        self.checkpoint.mark_finished()
        logger.info("Wrote %s", self.path)

    def _parts(self, study: Study, record: Record) -> Iterator[Part]:
        # After a stop rule or an extension the shares do not add up to the number of draws.
        scale = len(record) / record.shares.sum()
        for outcomes in self.checkpoint.outcomes(len(record)):
            rows = record[outcomes.summary["index"]]
            rows = dataclasses.replace(
                rows, weights=rows.weights * scale, shares=rows.shares * scale
            )
            columns = study.columns(rows, Verdict(rows.hits, rows.closeness, rows.likelihood))
            own = {
                "sampling_complete": outcomes.summary["complete"],
                "metallicity": study.metallicity,
            }
            yield outcomes, columns | own

    def _keep_users_tables(self) -> None:
        """Set the shorter run's file aside if it holds results, such as transients, of its own."""
        with open_hdf5(self.path) as file:
            if set(file) <= OWN_TABLES:
                return
            kept = self.path.with_stem(f"{self.path.stem}_{len(file['oneline/table'])}")
        if kept.exists():
            raise InputError(
                f"{self.path} holds tables of yours. Move it, and start the run again."
            )
        self.path.rename(kept)
        logger.info("The shorter run, with the tables added to it, is now %s", kept)
