"""From an ini file to a population file for each metallicity, through checkpoints."""

import dataclasses
import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from posydon_sampling.core.record import Draws
from posydon_sampling.population import read_population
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
from posydon_sampling.run.joint_sampler import JointSampler
from posydon_sampling.run.output import Output
from posydon_sampling.run.pruning import explain_pruning
from posydon_sampling.run.side_by_side import SideBySide
from posydon_sampling.run.simulator import SimulatorFactory
from posydon_sampling.run.user_code import UserCode
from posydon_sampling.run.variants import variant_inis
from posydon_sampling.run.workers import ExecutorPool, LocalPool
from posydon_sampling.targets.phases import require_rows
from posydon_tracks.common.checks import require_whole
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.data_files import file_stem
from posydon_tracks.ini.imports import users_keys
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
    side_by_side: type[SideBySide] = SideBySide,
) -> list[Path]:
    """Run, resume or extend each metallicity in the current folder; return the files.

    All metallicities are checked before any is begun. `side_by_side` evolves several variants.
    """
    if workers is None:
        workers = 1 if executor is None else getattr(executor, "num_workers", UNKNOWN_EXECUTOR_SIZE)
    workers = require_whole(workers, "The number of workers", 1, MAX_WORKERS)
    if overwrite and collect:
        raise InputError("Choose either overwrite or collect.")
    check_stock_sections(ini)
    inis = variant_inis(ini)  # `UserCode` reads the sections, so they are checked first.
    for own in inis.values():
        UserCode(own.as_dict()).forget_if_edited()
    kind = side_by_side if len(inis) > 1 else SideBySide
    new_variants = partial(kind, inis, new_simulator=new_simulator)
    configs = RunConfig.from_ini(ini)
    runs = [_Run(ini, config, new_variants) for config in configs]
    with ExitStack() as locks:
        for run in runs:
            locks.enter_context(run.checkpoint.locked())
        if collect:
            if paths := [one.path for run in runs if run.collect() for one in run.outputs]:
                return paths
            raise InputError("No checkpoint in this folder holds binaries to collect.")
        if overwrite:
            _choose_fresh_starts(runs)
        due = [run for run in runs if run.due_outputs(overwrite)]
        if not all(run.is_of_another_release for run in due):
            for own in inis.values():
                check_ini(own)
                require_rows(configs[0].targets, own.as_dict())
            explain_pruning(max(inis.values(), key=lambda own: len(users_keys(own.as_dict()))))
        for run in due:
            run.prepare_outputs()
        for run in due:
            run.complete(workers, executor, overwrite)
    return [output.path for run in runs for output in run.outputs]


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
    """One metallicity's checkpoint, and its population file for each variant."""

    def __init__(
        self, ini: IniFile, config: RunConfig, new_variants: Callable[[RunConfig], SideBySide]
    ) -> None:
        variants = new_variants(config)
        self.checkpoint = Checkpoint(Path(f"{file_stem(config.metallicity)}_checkpoint"))
        self.outputs = [Output(name, variants, self.checkpoint) for name in variants.inis]
        self._config, self._new_variants = config, new_variants
        self._description = describe(ini, variants)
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

    def due_outputs(self, overwrite: bool) -> list[Output]:
        """Return the files that are still to be written, and refuse to harm another run's."""
        saved, wanted = self._saved(), self._description
        if saved is not None and (reason := changed_by_user(saved, wanted)):
            collect = not (changed_setting(saved, wanted) or self._is_written())
            raise self._cannot_go_on(reason, "Undo the change", collect)
        if self._is_afresh or (overwrite and not self.checkpoint.is_finished):
            due = self.outputs
        else:
            due = [output for output in self.outputs if self._is_due(output, saved, overwrite)]
        if saved is None and 0 < len(due) < len(self.outputs):
            raise InputError(
                f"{due[0].path} is missing, and writing it needs {self.checkpoint.folder}, which "
                "is gone. Bring one of them back, or start afresh with --overwrite."
            )
        if due and saved is not None and (reason := changed_release(saved, wanted)):
            draws = self._finished_part()
            if not (saved["budget"] == wanted["budget"] and self._is_whole(saved, draws)):
                raise self._cannot_go_on(reason, "Use that release", not self._is_written())
        return due

    def prepare_outputs(self) -> None:
        """Refuse, before any binary is evolved, files that could not be written."""
        for output in self.outputs:
            output.prepare()
        if len({output.path.resolve() for output in self.outputs}) < len(self.outputs):
            raise InputError("The folders of two variants are links to one place.")

    def complete(self, workers: int, executor: Executor | None, overwrite: bool) -> None:
        """Evolve what is left, and write the population files."""
        saved = self._saved()
        if self.is_of_another_release:
            self.collect()
            return
        kept = ("seed", "first_n", "inputs", "attempt")
        description = self._description | {k: v for k, v in (saved or {}).items() if k in kept}
        config = dataclasses.replace(self._config, seed=description["seed"])
        stop_rules = {key: value for key, value in description["budget"].items() if key != "n"}
        folders = [output.path.parent for output in self.outputs]
        sampler = JointSampler(config, folders, description["first_n"], **stop_rules)
        self.checkpoint.describe(description, afresh=saved is None)

        evolver = CheckedSimulator(self._new_variants(config), description)
        arguments = evolver, workers, config.settings.binary_time_limit
        pool = LocalPool(*arguments) if executor is None else ExecutorPool(*arguments, executor)
        progress = run_generations(config, sampler, self.checkpoint, pool)
        for output, own in zip(self.outputs, sampler.variants, strict=True):
            heading = f"Variant {output.name}: " * bool(output.name)
            logger.info("%s%s", heading, own.result(config.targets.names).summary())
        if progress.n_failed:
            logger.info("The commonest error: %s", progress.commonest_error)

        # Asking again refuses a file that another program wrote in the meantime.
        for output in self.outputs if overwrite else self.due_outputs(overwrite):
            if not overwrite:
                output.keep_users_tables()
            output.write(sampler.variants[0].record, description)
        self.checkpoint.mark_finished()
        for output in self.outputs if config.targets.observed else ():
            if misses := read_population(output.path)[0].describe_misses():
                logger.info("%s%s", f"Variant {output.name}: " * bool(output.name), misses)

    def collect(self) -> bool:
        """Write the binaries that the checkpoint has, and say whether there are then files."""
        saved = self._saved()
        if saved is None:
            return False
        if reason := changed_setting(saved, self._description):
            raise InputError(f"Cannot collect {self.checkpoint.folder}: {reason}. Undo the change.")
        draws = self._finished_part()
        if draws is None:
            return False
        due = [output for output in self.outputs if self._lacks_some(output, saved, len(draws))]
        is_whole = self._is_whole(saved, draws)
        if due and not is_whole:
            logger.info("Collecting the first %s binaries.", f"{len(draws):,}")
            saved |= {"budget": saved["budget"] | {"n": len(draws)}}
        for output in due:
            output.keep_users_tables()
            output.write(draws, saved)
        if due and is_whole:
            self.checkpoint.mark_finished()
        return True

    def _is_due(self, output: Output, saved: Mapping[str, Any] | None, overwrite: bool) -> bool:
        if not output.path.exists():
            return True
        written, wanted = output.description(), self._description
        reason = self._why_file_differs(written, saved)
        if written is not None and reason is None and written["budget"] == wanted["budget"]:
            advice = changed_release(written, wanted) or "raise number_of_binaries to extend it"
            logger.info("%s is finished; %s.", output.path, advice)
            return False
        if reason is None and saved is None:
            reason = f"extending it needs {self.checkpoint.folder}, which is gone"
        if reason is not None and not overwrite:
            raise InputError(f"{output.path} exists, and {reason}. Move it, or add --overwrite.")
        return True

    def _lacks_some(self, output: Output, saved: Mapping[str, Any], n_draws: int) -> bool:
        if not output.path.exists():
            return True
        if reason := self._why_file_differs(output.description(), saved, changed_setting):
            raise InputError(f"{output.path} exists, and {reason}. Move it.")
        if output.n_written() >= n_draws:
            logger.info("%s has all the binaries of its checkpoint.", output.path)
        return output.n_written() < n_draws

    def _finished_part(self) -> Draws | None:
        return finished_part(self._config, self.checkpoint, len(self.outputs))

    def _saved(self) -> dict[str, Any] | None:
        return None if self._is_afresh else self.checkpoint.description()

    def _is_whole(self, saved: Mapping[str, Any], draws: Draws | None) -> bool:
        """Say whether a checkpoint's `draws` reach the budget, or the end by a stop rule."""
        if draws is None or len(draws) == saved["budget"]["n"]:
            return draws is not None
        n_drawn = sum(map(len, self.checkpoint.generations(len(draws))))
        has_rule = saved["budget"]["stop_hits"] or saved["budget"]["stop_error"]
        return bool(has_rule) and self.checkpoint.is_finished and len(draws) == n_drawn

    def _is_written(self) -> bool:
        return self.checkpoint.is_finished and all(one.path.exists() for one in self.outputs)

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
