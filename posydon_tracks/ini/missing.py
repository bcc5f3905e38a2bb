"""What an ini file needs and this machine lacks. The job's machine may have it, so we warn."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from posydon_tracks.ini.data_files import FINDS_ITS_GRID, data_files
from posydon_tracks.ini.file import IniFile
from posydon_tracks.ini.imports import imports, module_file
from posydon_tracks.ini.phases import GRID_SECTIONS
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION, OUTPUT_SECTIONS, STEP_SECTIONS

logger = logging.getLogger(__name__)


def warn_of_missing(ini: IniFile) -> None:
    """Log each section, source file and data file that a job would look for in vain."""
    for lack in (*_sections(ini), *_code(ini), *_data(ini)):
        logger.warning("Warning: %s", lack)


def _sections(ini: IniFile) -> Iterator[str]:
    needed = (*STEP_SECTIONS, OPTIONS_SECTION, *OUTPUT_SECTIONS)
    if absent := [f"[{name}]" for name in needed if name not in ini.sections()]:
        yield f"POSYDON needs {', '.join(absent)}, which {ini.name} lacks."
    for section, key in zip(
        needed[-4:], ("use_MPI", None, "include_S1", "include_S2"), strict=True
    ):
        if key and section in ini.sections() and key not in ini.section(section):
            yield f"POSYDON needs {key} in [{section}]."


def _code(ini: IniFile) -> Iterator[str]:
    for step in imports(ini.as_dict()):
        where = f"[{step.section}] {step.key}"
        if not step.is_file and step.source.startswith("posydon.") and not module_file("posydon"):
            continue
        path = Path(step.source) if step.is_file else module_file(step.source, Path())
        if path is None or not path.is_file():
            yield f"{where} names {step.source}, which is not found from here."
        elif path.suffix == ".py":
            pattern = rb"\b%s\b|import \*" % re.escape(step.name.encode())
            if not re.search(pattern, path.read_bytes()):
                yield f"{where} names {step.name}, which {path} does not have."


def _data(ini: IniFile) -> Iterator[str]:
    for key in ("custom_ages_file", "read_samples_from_file"):
        if (path := ini.get(OPTIONS_SECTION, key)) and not Path(str(path)).is_file():
            yield f"{key} names {path}, which is not found from here."
    if root := os.environ.get("PATH_TO_POSYDON_DATA"):
        for metallicity in ini.get(OPTIONS_SECTION, "metallicities", [1.0]):
            files = data_files(ini.as_dict(), metallicity, Path(root, "POSYDON_data"))
            if absent := [file for file in files if file.is_needed and not file.path.exists()]:
                more = f", nor are {len(absent) - 1} more files" * (len(absent) > 1)
                yield (
                    f"{absent[0].path}, {absent[0].role}, is not there{more}. A job would stop, "
                    "or start to download POSYDON's data."
                )
    for step in imports(ini.as_dict()):
        is_grid_step = not step.is_users and "interpolation_method" in step.options
        gets_path = step.section in GRID_SECTIONS or step.name == FINDS_ITS_GRID
        if is_grid_step and not (gets_path or step.options.get("grid_path")):
            yield f"[{step.section}] needs grid_path, the folder of its grid."
