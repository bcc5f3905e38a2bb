"""Where POSYDON and the optional data are, and marks for the tests that need them."""

import importlib.util
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
# The benchmarks' grids, with validation runs.
DATA = ROOT.parent / "shared" / "data"
STANDIN = DATA / "standin"
BPASS = DATA / "bpass"

GRIDS = Path(os.environ.get("PATH_TO_POSYDON_DATA") or STANDIN).absolute() / "POSYDON_data"
BINARY_GRIDS = ("HMS-HMS", "CO-HMS_RLO", "CO-HeMS", "CO-HeMS_RLO")


def grid_file(name):
    """The path of a grid at solar metallicity, such as 'HMS-HMS'."""
    return GRIDS / name / "1e+00_Zsun.h5"


def interpolator_file(name):
    """The path of the interpolator that POSYDON's default ini reads for a grid."""
    return GRIDS / name / "interpolators" / "linear3c_kNN" / "1e+00_Zsun.pkl"


POSYDON_SPEC = importlib.util.find_spec("posydon")
HAS_POSYDON = POSYDON_SPEC is not None
HAS_GRIDS = HAS_POSYDON and all(
    grid_file(name).is_file() for name in (*BINARY_GRIDS, "single_HMS", "single_HeMS")
)
HAS_INTERPOLATORS = HAS_GRIDS and all(interpolator_file(name).is_file() for name in BINARY_GRIDS)

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="needs the benchmarks' grids")
needs_posydon = pytest.mark.skipif(not HAS_POSYDON, reason="needs POSYDON")
needs_grids = pytest.mark.skipif(
    not HAS_GRIDS, reason="needs POSYDON, and its solar grids in PATH_TO_POSYDON_DATA"
)
needs_interpolators = pytest.mark.skipif(
    not HAS_INTERPOLATORS,
    reason="needs POSYDON, and its solar grids and interpolators in PATH_TO_POSYDON_DATA",
)


def require(need):
    """Apply one of the marks above from inside a fixture."""
    if need.args[0]:
        pytest.skip(need.kwargs["reason"])


def default_ini():
    """The path of POSYDON's own default ini file."""
    return Path(POSYDON_SPEC.origin).parent / "popsyn" / "population_params_default.ini"
