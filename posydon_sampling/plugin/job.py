"""What the hook reads from a running POSYDON job: its study, and its place in a job array."""

from pathlib import Path
from typing import Any

from posydon.popsyn.binarypopulation import BinaryPopulation

from posydon_sampling.jobs.sharing import SharedRun
from posydon_sampling.jobs.steering import LoneRun
from posydon_sampling.plugin.inputs import posydon_inputs
from posydon_sampling.plugin.sections import literals
from posydon_sampling.priors.prior import marked
from posydon_sampling.studies.inputs import code_of, settings_of
from posydon_sampling.studies.settings import SECTION, Settings, require_saved_masses
from posydon_sampling.studies.streams import run_seed
from posydon_sampling.studies.study import Study
from posydon_tracks.base.checks import require_known
from posydon_tracks.base.errors import InputError
from posydon_tracks.ini.file import Sections
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION, POPULATION_KEYS

# What POSYDON itself adds to a population's options, or takes only from Python.
_RUNTIME_KEYS = (
    "population_properties", "metallicity", "metallicity_index", "RNG", "RANK", "size", "comm",
    "JOB_ID", "indices", "from_hdf", "mode", "include_S1", "include_S2", "S1_kwargs", "S2_kwargs",
)  # fmt: skip
# The array keeps the seed of its first task, and the rest differs between tasks.
_NOT_SHARED = {"entropy", *_RUNTIME_KEYS} - {"include_S1", "include_S2", "S1_kwargs", "S2_kwargs"}


def read_study(population: BinaryPopulation, arguments: dict[str, Any], n_runs: int) -> Study:
    """Return the study of ``population.evolve(**arguments)``, after `n_runs` earlier calls."""
    if SECTION not in population.population_properties.kwargs:
        raise InputError(
            f"The sampling hook needs an [{SECTION}] section with its import key. "
            "Run: posydon-sampling enable PARAMS.ini --target DCO"
        )
    settings = Settings.from_section(population.population_properties.kwargs[SECTION][1])
    if settings.stop_at_hits or settings.stop_at_relative_error:
        raise InputError(
            "stop_at_hits and stop_at_relative_error work only with `posydon-sampling run`; "
            "POSYDON's own loop always evolves number_of_binaries."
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
    return Study(settings, options, population.metallicity, seed)


def join_run(population: BinaryPopulation, study: Study, steps: Sections) -> LoneRun | SharedRun:
    """Return the run that this job draws from: its own, or the one that its array shares."""
    if not _has_tasks(population):
        return LoneRun(study)
    batches = Path(population.kwargs.get("temp_directory", "batches")).absolute()
    run = SharedRun(
        study, batches, int(population.rank), int(population.size), _inputs(study, steps)
    )
    for unfinished in batches.glob(f"*_evolution.batch.{population.rank}"):
        unfinished.unlink()
    return run


def _has_tasks(population: BinaryPopulation) -> bool:
    return population.JOB_ID is not None or population.comm is not None


def _inputs(study: Study, steps: Sections) -> dict[str, str]:
    """Return the settings, code and data that every task of an array has to share."""
    options = {key: value for key, value in study.options.items() if key not in _NOT_SHARED}
    sections = {**steps, OPTIONS_SECTION: literals(options)}
    return settings_of(sections) | code_of(sections) | posydon_inputs(sections, study.metallicity)
