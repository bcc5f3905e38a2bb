"""From an ini file to a population file for each metallicity, through checkpoints."""

import dataclasses
import logging
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from posydon_sampling.core.record import Record
from posydon_sampling.run.checkpoint import Checkpoint
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.description import (
    CheckedSimulator,
    changed_by_user,
    changed_release,
    changed_setting,
    describe,
)
from posydon_sampling.run.generations import finished_part, run_generations
from posydon_sampling.run.population_file import (
    OWN_TABLES,
    Part,
    mass_table,
    read_description,
    write_population,
)
from posydon_sampling.run.pruning import explain_pruning
from posydon_sampling.run.settings import read_settings
from posydon_sampling.run.simulator import SimulatorFactory
from posydon_sampling.run.user_code import UserCode
from posydon_sampling.run.workers import ExecutorPool, LocalPool
from posydon_sampling.targets import Verdict
from posydon_tracks.common.checks import require_whole
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.hdf5 import open_hdf5
from posydon_tracks.common.populations.tally import tally_columns
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.data_files import file_stem
from posydon_tracks.ini.mistakes import check_ini
from posydon_tracks.ini.stock_sections import check_stock_sections

logger = logging.getLogger(__name__)

MAX_WORKERS = 100_000
UNKNOWN_EXECUTOR_SIZE = 256


def run_metallicities(
    ini: IniFile,
    new_simulator: SimulatorFactory,
    workers: int | None = None,
    executor: Executor | None = None,
    overwrite: bool = False,
    collect: bool = False,
) -> list[Path]:
    """Run, resume or extend each metallicity in the current folder; return the files.

    All metallicities are checked before any is begun.
    """
    if workers is None:
        workers = 1 if executor is None else getattr(executor, "num_workers", UNKNOWN_EXECUTOR_SIZE)
    workers = require_whole(workers, "The number of workers", 1, MAX_WORKERS)
    if overwrite and collect:
        raise InputError("Choose either overwrite or collect.")
    check_stock_sections(ini)
    read_settings(ini)  # `UserCode` reads the sections, so they are checked first.
    UserCode(ini.as_dict()).forget_if_edited()
    runs = [_Run(ini, config, new_simulator) for config in RunConfig.from_ini(ini)]
    with ExitStack() as locks:
        for run in runs:
            locks.enter_context(run.checkpoint.locked())
        if collect:
            if paths := [run.path for run in runs if run.collect()]:
                return paths
            raise InputError("No checkpoint in this folder holds binaries to collect.")
        if overwrite:
            _choose_fresh_starts(runs)
        due = [run for run in runs if run.has_work(overwrite)]
        if not all(run.is_of_another_release for run in due):
            check_ini(ini)
            explain_pruning(ini)
        for run in due:
            run.complete(workers, executor, overwrite)
    return [run.path for run in runs]


def _choose_fresh_starts(runs: list["_Run"]) -> None:
    """Start all afresh, but for what this very command did before it was killed."""
    attempts = [run.matching_attempt() for run in runs]
    kept = [
        attempt is not None and (attempt == attempts[0] or not run.checkpoint.is_finished)
        for run, attempt in zip(runs, attempts, strict=True)
    ]
    if all(kept) and all(run.checkpoint.is_finished for run in runs):
        kept = [False] * len(runs)
    attempt = attempts[0] if kept[0] else 1 + max(one or 0 for one in attempts)
    for run, goes_on in zip(runs, kept, strict=True):
        if not goes_on:
            run.start_afresh(attempt or 0)


class _Run:
    """One metallicity's population file and checkpoint."""

    def __init__(self, ini: IniFile, config: RunConfig, new_simulator: SimulatorFactory) -> None:
        stem = file_stem(config.metallicity)
        self.path = Path(f"{stem}_population.h5")
        self.checkpoint = Checkpoint(Path(f"{stem}_checkpoint"))
        self._ini, self._config, self._new_simulator = ini, config, new_simulator
        self._description = describe(ini, config, new_simulator(ini, config).inputs)
        self._is_afresh = False

    @property
    def is_of_another_release(self) -> bool:
        """Whether the checkpoint's binaries can be written, and no more be added to them."""
        saved = self._saved()
        return saved is not None and changed_release(saved, self._description) is not None

    def matching_attempt(self) -> int | None:
        """Say which ``--overwrite`` began the checkpoint, if it is of this very run and budget."""
        try:
            saved, wanted = self._saved(), self._description
        except InputError:
            return None
        if saved is None or changed_by_user(saved, wanted) or changed_release(saved, wanted):
            return None
        return saved.get("attempt", 0) if saved["budget"] == wanted["budget"] else None

    def start_afresh(self, attempt: int) -> None:
        """Disregard the checkpoint, which stays until the new run is known to start."""
        self._is_afresh = True
        self._description["attempt"] = attempt

    def has_work(self, overwrite: bool) -> bool:
        """Say whether anything is left to do, and refuse to harm another run's files."""
        saved, wanted = self._saved(), self._description
        if saved is not None and (reason := changed_by_user(saved, wanted)):
            collect = not (changed_setting(saved, wanted) or self._is_written())
            raise self._cannot_go_on(reason, "Undo the change", collect)
        if self._is_afresh:
            return True
        if self.path.exists() and not (overwrite and not self.checkpoint.is_finished):
            written = read_description(self.path)
            reason = self._why_file_differs(written, saved)
            if written is not None and reason is None and written["budget"] == wanted["budget"]:
                advice = changed_release(written, wanted) or "raise number_of_binaries to extend it"
                logger.info("%s is finished; %s.", self.path, advice)
                return False
            if reason is None and saved is None:
                reason = f"extending it needs {self.checkpoint.folder}, which is gone"
            if reason is not None and not overwrite:
                raise InputError(f"{self.path} exists, and {reason}. Move it, or add --overwrite.")
        if saved is not None and (reason := changed_release(saved, wanted)):
            record = finished_part(self._config, self.checkpoint)
            if not (saved["budget"] == wanted["budget"] and self._is_whole(saved, record)):
                raise self._cannot_go_on(reason, "Use that release", not self._is_written())
        return True

    def complete(self, workers: int, executor: Executor | None, overwrite: bool) -> None:
        """Evolve what is left, and write the population file."""
        saved = self._saved()
        if self.is_of_another_release:
            self.collect()
            return
        kept = ("seed", "first_n", "inputs", "attempt")
        description = self._description | {k: v for k, v in (saved or {}).items() if k in kept}
        config = dataclasses.replace(self._config, seed=description["seed"])
        stop_rules = {key: value for key, value in description["budget"].items() if key != "n"}
        sampler = config.new_sampler(first_n=description["first_n"], **stop_rules)
        self.checkpoint.describe(description, afresh=saved is None)

        simulator = self._new_simulator(self._ini, config)
        evolver = CheckedSimulator(simulator, self._ini, config, description)
        arguments = evolver, workers, config.settings.binary_time_limit
        pool = LocalPool(*arguments) if executor is None else ExecutorPool(*arguments, executor)
        progress = run_generations(config, sampler, self.checkpoint, pool)
        logger.info("%s", sampler.result(config.targets.names).summary())
        if progress.n_failed:
            logger.info("The commonest error: %s", progress.commonest_error)

        # Asking again refuses a file that another program wrote in the meantime.
        if not overwrite and self.has_work(overwrite) and self.path.exists():
            self._keep_users_tables()
        self._write(sampler.record, description)
        self.checkpoint.mark_finished()

    def collect(self) -> bool:
        """Write the binaries that the checkpoint has, and say whether there is then a file."""
        saved = self._saved()
        if saved is None:
            return False
        if reason := changed_setting(saved, self._description):
            raise InputError(f"Cannot collect {self.checkpoint.folder}: {reason}. Undo the change.")
        record = finished_part(self._config, self.checkpoint)
        if record is None:
            return False
        if self.path.exists():
            if reason := self._why_file_differs(
                read_description(self.path), saved, changed_setting
            ):
                raise InputError(f"{self.path} exists, and {reason}. Move it.")
            if self._n_written() >= len(record):
                logger.info("%s has all the binaries of its checkpoint.", self.path)
                return True
            self._keep_users_tables()
        if self._is_whole(saved, record):
            self._write(record, saved)
            self.checkpoint.mark_finished()
        else:
            logger.info("Collecting the first %s binaries.", f"{len(record):,}")
            self._write(record, saved | {"budget": saved["budget"] | {"n": len(record)}})
        return True

    def _saved(self) -> dict[str, Any] | None:
        return None if self._is_afresh else self.checkpoint.description()

    def _is_whole(self, saved: Mapping[str, Any], record: Record | None) -> bool:
        """Say whether a checkpoint's `record` reaches the budget, or the end by a stop rule."""
        if record is None or len(record) == saved["budget"]["n"]:
            return record is not None
        n_drawn = sum(map(len, self.checkpoint.generations(len(record))))
        has_rule = saved["budget"]["stop_hits"] or saved["budget"]["stop_error"]
        return bool(has_rule) and self.checkpoint.is_finished and len(record) == n_drawn

    def _is_written(self) -> bool:
        return self.checkpoint.is_finished and self.path.exists()

    def _why_file_differs(
        self,
        written: Mapping[str, Any] | None,
        saved: Mapping[str, Any] | None,
        compare: Callable[..., str | None] = changed_by_user,
    ) -> str | None:
        if written is None or (saved is not None and written["seed"] != saved["seed"]):
            return "it comes from another run"
        return compare(written, self._description)

    def _cannot_go_on(self, reason: str, remedy: str, can_collect: bool) -> InputError:
        collect = " --collect writes the binaries that it has." * can_collect
        return InputError(
            f"Cannot go on from {self.checkpoint.folder}: {reason}. {remedy}, or start afresh "
            f"with --overwrite.{collect}"
        )

    def _write(self, record: Record, description: Mapping[str, Any]) -> None:
        simulator = self._new_simulator(self._ini, self._config)
        options = {**self._config.options, "number_of_binaries": len(record)}
        config = dataclasses.replace(self._config, options=options, seed=description["seed"])
        masses = mass_table(config, record.points)
        parameters = pd.DataFrame([{**simulator.ini_parameters, "number_of_binaries": config.n}])
        tables = {"ini_parameters": parameters, "mass_per_metallicity": masses}
        for leftover in Path().glob(f".{self.path.stem}.*.partial.h5"):
            leftover.unlink()
        # A run of 0.1.0 comes back with the columns that it had.
        tally = tally_columns(len(record), masses["simulated_mass"].item())
        parts = self._parts(config, record, tally if "inputs" in description else {})
        write_population(self.path, parts, tables, simulator.text_widths, description)
        logger.info("Wrote %s", self.path)

    def _parts(self, config: RunConfig, record: Record, tally: Mapping[str, Any]) -> Iterator[Part]:
        # After a stop rule or an extension the shares do not add up to the number of draws.
        scale = len(record) / record.shares.sum()
        for outcomes in self.checkpoint.outcomes(len(record)):
            rows = record[outcomes.summary["index"]]
            rows = dataclasses.replace(
                rows, weights=rows.weights * scale, shares=rows.shares * scale
            )
            columns = config.columns(rows, Verdict.of(rows))
            own = {
                "sampling_complete": outcomes.summary["complete"],
                "metallicity": config.metallicity,
                **tally,
            }
            yield outcomes, columns | own

    def _n_written(self) -> int:
        with open_hdf5(self.path) as file:
            return len(file["oneline/table"])

    def _keep_users_tables(self) -> None:
        """Set the shorter run's file aside if it holds results, such as transients, of its own."""
        with open_hdf5(self.path) as file:
            if set(file) <= OWN_TABLES:
                return
        kept = self.path.with_stem(f"{self.path.stem}_{self._n_written()}")
        if kept.exists():
            raise InputError(
                f"{self.path} holds tables of yours. Move it, and start the run again."
            )
        self.path.rename(kept)
        logger.info("The shorter run, with the tables added to it, is now %s", kept)
