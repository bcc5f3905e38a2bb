"""What the hook reads from a running POSYDON job: its settings, and its place in a job array."""

import ast
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from posydon.binary_evol.simulationproperties import SimulationProperties
from posydon.popsyn.binarypopulation import BinaryPopulation

from posydon_sampling.plugin.inputs import posydon_inputs
from posydon_sampling.priors.prior import marked
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.draw_queue import SingleJob
from posydon_sampling.run.inputs import code_of, settings_of
from posydon_sampling.run.job_array import ArrayTask
from posydon_sampling.run.settings import SECTION, SamplingSettings, require_saved_masses
from posydon_sampling.run.streams import run_seed
from posydon_tracks.common.checks import require_known
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini.file import HOOKS, Sections
from posydon_tracks.ini.mistakes import check_sections
from posydon_tracks.ini.stock_sections import (
    OPTIONS_SECTION,
    OUTPUT_SECTIONS,
    POPULATION_KEYS,
    resembles,
)

_STAR_KEYS = ("include_S1", "include_S2", "S1_kwargs", "S2_kwargs")
# What POSYDON itself adds to a population's options, or takes only from Python.
_RUNTIME_KEYS = (
    "population_properties", "metallicity", "metallicity_index", "RNG", "RANK", "size", "comm",
    "JOB_ID", "indices", "from_hdf", "mode", *_STAR_KEYS,
)  # fmt: skip
# The array keeps the seed of its first task, and the rest differs between tasks.
_NOT_SHARED = {"entropy", *_RUNTIME_KEYS} - set(_STAR_KEYS)


def read_config(population: BinaryPopulation, arguments: dict[str, Any], n_runs: int) -> RunConfig:
    """Return the settings of ``population.evolve(**arguments)``, after `n_runs` earlier calls."""
    if SECTION not in population.population_properties.kwargs:
        raise InputError(
            f"The sampling hook needs an [{SECTION}] section with its import key. "
            "Run: posydon-sampling enable PARAMS.ini --target DCO"
        )
    settings = SamplingSettings.from_section(population.population_properties.kwargs[SECTION][1])
    if settings.stop_at_hits or settings.stop_at_relative_error:
        raise InputError(
            "stop_at_hits and stop_at_relative_error work only with `posydon-sampling run`; "
            "POSYDON's own loop always evolves number_of_binaries."
        )
    if settings.variants is not None:
        raise InputError(
            "variants work only with `posydon-sampling run`; POSYDON's own loop evolves one model "
            "and writes one file. Use that command, or set variants = None."
        )
    options = population.kwargs | arguments
    for key in options.keys() - _RUNTIME_KEYS:
        require_known(key, POPULATION_KEYS, "option of the population")
    if options.get("from_hdf"):
        raise InputError("from_hdf cannot be importance-sampled. Use `posydon-sampling replay`.")
    if _has_tasks(population) and options["orbital_scheme"] != marked(options["orbital_scheme"]):
        raise InputError(
            f"Set orbital_scheme = {marked(options['orbital_scheme'])!r}, or run `posydon-sampling "
            "enable` again. Otherwise POSYDON would take the merged file for plain draws."
        )
    require_saved_masses(options.get("S1_kwargs"), options.get("S2_kwargs"))
    # In a task, POSYDON leaves its own slice of the indices in the options.
    indices = (arguments if _has_tasks(population) else options).get("indices")
    options["number_of_binaries"] = population.number_of_binaries
    if indices is not None:
        options["number_of_binaries"] = len(indices)
    seed = run_seed(
        population.entropy, n_runs, 0 if indices is None else int(min(indices, default=0))
    )
    return RunConfig(settings, options, population.metallicity, seed)


def this_job(
    population: BinaryPopulation, config: RunConfig, steps: Sections
) -> SingleJob | ArrayTask:
    """Return the run that this job draws from: its own, or the one that its array shares."""
    if not _has_tasks(population):
        return SingleJob(config)
    batches = Path(population.kwargs.get("temp_directory", "batches")).absolute()
    run = ArrayTask(
        config, batches, int(population.rank), int(population.size), _inputs(config, steps)
    )
    for unfinished in batches.glob(f"*_evolution.batch.{population.rank}"):
        unfinished.unlink()
    return run


def _has_tasks(population: BinaryPopulation) -> bool:
    return population.JOB_ID is not None or population.comm is not None


def _inputs(config: RunConfig, steps: Sections) -> dict[str, str]:
    """Return the settings, code and data that every task of an array has to share."""
    options = {key: value for key, value in config.options.items() if key not in _NOT_SHARED}
    sections = {**steps, OPTIONS_SECTION: _literals(options)}
    return settings_of(sections) | code_of(sections) | posydon_inputs(sections, config.metallicity)


def checked_sections(population: BinaryPopulation) -> Sections:
    """Return the sections of a job's steps, and refuse a mistake in them or in its options."""
    steps, options = _sections_of(population.population_properties), population.kwargs
    given = _literals({key: options[key] for key in options.keys() - _RUNTIME_KEYS})
    outputs = [given, *(options.get(f"S{star}_kwargs", {}) for star in (1, 2))]
    sections = {**steps, OPTIONS_SECTION: given, **dict(zip(OUTPUT_SECTIONS, outputs, strict=True))}
    check_sections(sections, "the job's settings", more_code=True)
    return steps


def _sections_of(properties: SimulationProperties) -> Sections:
    """Return the sections of the flow chart, steps, hooks and grid paths."""
    paths = {key: getattr(properties, key) for key in properties.default_grid_paths}
    misspelt = {key: None for key in properties.kwargs if resembles(key, paths)}
    sections: dict[str, dict[str, Any]] = {HOOKS: {}, "grid_paths": misspelt | paths}
    for name, entry in properties.kwargs.items():
        if isinstance(entry, tuple) and hasattr(entry[0], "__name__"):
            step, options = entry
            # POSYDON fills these in as it loads a step.
            given = {key: value for key, value in options.items() if key != "metallicity"}
            if given.get("grid_path", "") == paths.get(f"{name.removeprefix('step_')}_path"):
                del given["grid_path"]
            sections[name] = {
                "import": [step.__module__, step.__name__],
                "absolute_import": None if step.__module__ in sys.modules else _file_of(step),
                **_literals(given),
            }
    for hook, options in properties.kwargs["extra_hooks"]:
        if isinstance(hook, str):  # the name of a moment, and a function for it
            hook, options = options, {}
        if hasattr(hook, "__name__"):
            number = len(sections[HOOKS]) // 2 + 1
            sections[HOOKS][f"import_{number}"] = [hook.__module__, hook.__name__]
            sections[HOOKS][f"kwargs_{number}"] = _literals(options)
    return sections


def _literals(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that an ini file could hold, and so no generator or loaded grid."""
    return {key: value for key, value in options.items() if _is_literal(value)}


def _is_literal(value: Any) -> bool:
    try:
        ast.literal_eval(repr(value))
    except (SyntaxError, ValueError):
        return False
    return True


def _file_of(step: Any) -> list[str] | None:
    """Return the ``absolute_import`` of a step, of which POSYDON keeps only a module's name."""
    functions = filter(inspect.isfunction, [step, *vars(step).values()])
    files = [Path(f.__code__.co_filename) for f in functions if f.__module__ == step.__module__]
    folders = Path.cwd(), *Path.cwd().parents
    named = (file for folder in folders for file in _files_named(step.__module__, folder))
    return next(([str(f), step.__name__] for f in chain(files, named) if f.is_file()), None)


def _files_named(module: str, path: Path) -> Iterator[Path]:
    """Yield the files under `path` from which POSYDON would make the name `module`."""
    name = str(path)[1:].replace("/", ".").replace(".py", "")
    if name == module and path.suffix == ".py":
        yield path
    elif module.startswith(name):
        with suppress(OSError):
            for inner in path.iterdir():
                yield from _files_named(module, inner)
