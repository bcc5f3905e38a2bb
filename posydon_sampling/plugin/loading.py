"""The steps of an ini file, loaded for one metallicity and never by a download."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from posydon.binary_evol.MESA import step_mesa
from posydon.binary_evol.simulationproperties import SimulationProperties
from posydon.binary_evol.SN import step_SN
from posydon.popsyn.binarypopulation import BinaryPopulation
from posydon.popsyn.io import binarypop_kwargs_from_ini, simprop_kwargs_from_ini
from posydon.utils.posydonerror import POSYDONError
from posydon.utils.posydonwarning import Catch_POSYDON_Warnings

from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.variants import naming_variant, same_single_stars, same_steps
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.file import Sections
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION
from posydon_tracks.plugin.host import GET_DATA
from posydon_tracks.plugin.repeated_lookups import remember_lookups
from posydon_tracks.plugin.supernova_models import skip_unread_models


def load_population(ini: IniFile, config: RunConfig) -> BinaryPopulation:
    """Return an empty population whose steps are ready."""
    population = _load(ini, config)
    skip_unread_models(population.population_properties)
    return population


def load_variants(inis: Mapping[str, IniFile], config: RunConfig) -> list[BinaryPopulation]:
    """Return a population for each variant. They share one generator and all that is the same."""
    loaded: list[tuple[Sections, BinaryPopulation]] = []
    for name, ini in inis.items():
        sections = ini.as_dict()
        lenders = (other for theirs, other in loaded if same_single_stars(sections, theirs))
        lent = {
            step: getattr(other.population_properties, step)
            for theirs, other in loaded
            for step in same_steps(sections, theirs)
        }
        with naming_variant(name):
            generator = loaded[0][1].RNG if loaded else None
            loaded.append((sections, _load(ini, config, next(lenders, None), lent, generator)))
    populations = [population for _, population in loaded]
    skip_unread_models(*(population.population_properties for population in populations))
    return populations


def _load(
    ini: IniFile,
    config: RunConfig,
    beside: BinaryPopulation | None = None,
    lent_steps: Mapping[str, Any] | None = None,
    generator: np.random.Generator | None = None,
) -> BinaryPopulation:
    ini = IniFile(ini.text, ini.name)
    ini.set(OPTIONS_SECTION, "use_MPI", False)
    ini.section("BinaryStar_output")
    with _errors_named(ini), tempfile.TemporaryDirectory() as folder:
        # POSYDON reads it in the node's locale, and the escapes stand for the same text.
        path = str(Path(folder, "params.ini"))
        Path(path).write_bytes(ini.text.encode("ascii", "backslashreplace"))
        options, steps = binarypop_kwargs_from_ini(path), simprop_kwargs_from_ini(path)
        options |= {"JOB_ID": None, "metallicities": [config.metallicity]}
        properties = SimulationProperties(**steps)
        if beside is not None:
            properties.grids_Hrich |= beside.population_properties.grids_Hrich
            properties.grids_strippedHe |= beside.population_properties.grids_strippedHe
        # It builds, and warns about, default properties that it does not use.
        with Catch_POSYDON_Warnings(record=False):
            population = BinaryPopulation(**options, population_properties=properties)
        population.RNG = generator or population.RNG
        # POSYDON loads the steps that are listed in `kwargs`.
        listed, lent = properties.kwargs, lent_steps or {}
        properties.kwargs = {name: entry for name, entry in listed.items() if name not in lent}
        with _no_download():
            properties.load_steps(metallicity=config.metallicity, RNG=population.RNG)
        for step in vars(properties).values():
            if type(step).__module__.startswith("posydon.binary_evol.DT."):
                remember_lookups(step)
        vars(properties).update(lent, kwargs=listed)
    return population


def unload(population: BinaryPopulation) -> None:
    """Free the grids, which POSYDON's exit handler would hold through every later metallicity."""
    attributes = vars(population.population_properties)
    attributes.clear()
    attributes.update(grids_Hrich={}, grids_strippedHe={})


@contextmanager
def _errors_named(ini: IniFile) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, ImportError, POSYDONError) as error:
        raise InputError(
            f"POSYDON cannot load {ini.name}: {type(error).__name__}: {error}"
        ) from error


@contextmanager
def _no_download() -> Iterator[None]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise InputError(f"A grid, interpolator or supernova table is missing. {GET_DATA}")

    downloads = step_mesa.data_download, step_SN.data_download
    step_mesa.data_download = step_SN.data_download = refuse
    try:
        yield
    finally:
        step_mesa.data_download, step_SN.data_download = downloads
