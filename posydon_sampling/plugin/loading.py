"""The steps of an ini file, loaded for one metallicity and never by a download."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from posydon.binary_evol.MESA import step_mesa
from posydon.binary_evol.simulationproperties import SimulationProperties
from posydon.binary_evol.SN import step_SN
from posydon.popsyn.binarypopulation import BinaryPopulation
from posydon.popsyn.io import binarypop_kwargs_from_ini, simprop_kwargs_from_ini
from posydon.utils.posydonerror import POSYDONError
from posydon.utils.posydonwarning import Catch_POSYDON_Warnings

from posydon_sampling.run.config import RunConfig
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION
from posydon_tracks.plugin.host import GET_DATA
from posydon_tracks.plugin.supernova_models import skip_unread_models


def load_population(
    ini: IniFile, config: RunConfig, beside: BinaryPopulation | None = None
) -> BinaryPopulation:
    """Return an empty population whose steps are ready; `beside` lends single-star grids."""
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
        with _no_download():
            properties.load_steps(metallicity=config.metallicity, RNG=population.RNG)
    skip_unread_models(properties)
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
