"""The check that the installed POSYDON is one that the plugins work with."""

import importlib
from importlib import metadata

from posydon_tracks.base.errors import InputError

SUPPORTED_SERIES = "2.3."
INSTALL_GUIDE = "https://posydon.org/POSYDON/latest/getting-started/installation-guide.html"
GET_DATA = "Check the metallicity, [grid_paths] and PATH_TO_POSYDON_DATA, or run get-posydon-data."


def require_posydon() -> None:
    """Raise `InputError` unless POSYDON 2.3.x is installed and finds its folders."""
    try:
        version = metadata.version("posydon")
    except metadata.PackageNotFoundError:
        raise InputError(f"This needs POSYDON 2.3.x; see {INSTALL_GUIDE}") from None
    if not version.startswith(SUPPORTED_SERIES):
        raise InputError(
            f"POSYDON {version} is installed, and the plugins need 2.3.x: other versions "
            f"build their steps and store their grids differently. See {INSTALL_GUIDE}"
        )
    try:
        importlib.import_module("posydon.config")
    except (NameError, NotADirectoryError) as error:
        raise InputError(f"POSYDON cannot start: {error}") from None
