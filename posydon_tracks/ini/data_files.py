"""The grids, interpolators and tables that the steps of an ini file read."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from posydon_tracks.ini.file import Sections
from posydon_tracks.ini.imports import Import, imports
from posydon_tracks.ini.phases import GRID_SECTIONS, STOCK_MODULE, TRACK_MODULE
from posydon_tracks.ini.step_options import TRACK_DEFAULTS
from posydon_tracks.ini.stock_sections import GRIDS
from posydon_tracks.ini.stock_values import STEPS, SUPERNOVA_TABLES

FINDS_ITS_GRID = "HMS_HMS_RLO_TrackStep"
"""The one step that needs no ``grid_path`` outside the four sections that POSYDON gives one."""


class DataFile(NamedTuple):
    """A file or a folder of tables; whether a step of the user's `is_needed` is not known."""

    role: str
    path: Path
    is_needed: bool


def file_stem(metallicity: float) -> str:
    """Return the name that POSYDON gives the files of a metallicity, such as ``1e+00_Zsun``."""
    return f"{metallicity:.1e}_Zsun".replace(".0", "")


def data_files(sections: Sections, metallicity: float, data: Path) -> Iterator[DataFile]:
    """Yield the files for one metallicity, where `data` is POSYDON's ``POSYDON_data`` folder."""
    stem, paths = file_stem(metallicity), sections.get("grid_paths", {})
    folders = {
        key: Path(str(paths.get(f"{key}_path") or data / name)) for key, name in GRIDS.items()
    }
    matches = False
    for step in imports(sections):
        stock_keys = {} if step.is_users else STEPS.get(step.source, {}).get(step.name, {})
        matches |= "track_matcher" in stock_keys
        if step.section in GRID_SECTIONS:
            yield from _grid_files(step, folders[step.section.removeprefix("step_")], stem)
        elif isinstance(folder := step.options.get("grid_path"), str):
            yield from _grid_files(step, Path(folder), stem)
        elif step.name == FINDS_ITS_GRID or (step.is_users and "HMS_HMS_RLO" in step.section):
            yield from _grid_files(step, data / "HMS-HMS_RLO", stem)
        if tables := SUPERNOVA_TABLES.get(str(step.options.get("mechanism"))):
            yield DataFile(f"the tables of [{step.section}]", data / tables, not step.is_users)
    for grid in ("single_HMS", "single_HeMS"):
        yield DataFile(f"the {grid} grid", folders[grid] / f"{stem}.h5", matches)


def _grid_files(step: Import, folder: Path, stem: str) -> Iterator[DataFile]:
    options = step.options
    is_needed = not step.is_users and step.source in (STOCK_MODULE, TRACK_MODULE)
    yield DataFile(f"the grid of [{step.section}]", folder / f"{stem}.h5", is_needed)
    method = options.get("interpolation_method", "nearest_neighbour")
    end_state = options.get("end_state", TRACK_DEFAULTS["end_state"])
    ends_on_track = is_needed and step.source == TRACK_MODULE and end_state == "track"
    if method != "nearest_neighbour" and not ends_on_track:
        place = options.get("interpolation_path") or folder / "interpolators" / str(method)
        path = Path(str(place), str(options.get("interpolation_filename") or f"{stem}.pkl"))
        yield DataFile(f"the interpolator of [{step.section}]", path, is_needed)
