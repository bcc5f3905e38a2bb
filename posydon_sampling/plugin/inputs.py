"""POSYDON's own code and data, as inputs of a run."""

import functools
from pathlib import Path

import posydon
from posydon.config import PATH_TO_POSYDON_DATA
from posydon.utils.common_functions import convert_metallicity_to_string

from posydon_tracks.common.checksums import checksum, file_checksum, source_checksum
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini.data_files import data_files
from posydon_tracks.ini.file import Sections
from posydon_tracks.plugin.host import GET_DATA

# A module of `user_modules` counts as the user's code, once a run imports it.
_NOT_PHYSICS = ("CLI", "active_learning", "unit_tests", "user_modules", "visualization")


def posydon_inputs(sections: Sections, metallicity: float) -> dict[str, str]:
    """Return POSYDON's version, and checksums of its source and of the files that steps read."""
    try:
        convert_metallicity_to_string(metallicity)
    except ValueError as error:
        raise InputError(f"metallicities: {error}") from None
    files = list(data_files(sections, metallicity, Path(PATH_TO_POSYDON_DATA)))
    for role, path, is_needed in files:
        if is_needed and not path.exists():
            raise InputError(f"{path}, {role}, is missing. {GET_DATA}")
    return {
        "POSYDON's version": posydon.__version__,
        "POSYDON's source": _source(),
        **{role: _content(path) for role, path, _ in files if path.exists()},
    }


@functools.cache
def _source() -> str:
    return source_checksum(Path(posydon.__file__).parent, _NOT_PHYSICS)


def _content(path: Path) -> str:
    if path.is_file():
        return file_checksum(path)
    tables = [table for table in sorted(path.glob("[!.]*")) if table.is_file()]
    return checksum("".join(map(file_checksum, tables)).encode())
