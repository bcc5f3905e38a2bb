"""Compiled functions, in a copy of the package that has two small ones of its own."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.environment import ROOT

CALLED = """
from posydon_tracks.common.compiled import njit
@njit(cache=True)
def inner(x):
    return x + {}
"""
CALLER = """
from posydon_tracks.common.compiled import njit
from posydon_tracks.called import inner
@njit(cache=True)
def outer(x):
    return 2 * inner(x)
"""
JOB = "from posydon_tracks.caller import outer; print(outer(1), len(outer.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    skip = shutil.ignore_patterns("__pycache__", "data")
    package = shutil.copytree(ROOT / "posydon_tracks", tmp_path / "posydon_tracks", ignore=skip)
    (package / "called.py").write_text(CALLED.format(1))
    (package / "caller.py").write_text(CALLER)
    return package


def job(package, before="", **variables):
    """The function's value, and whether it came from the cache."""
    nowhere = package / "called.py" / "below a file"  # File modes do not bind root.
    variables = {"HOME": nowhere, "PYTHONPATH": package.parent, **variables}
    unset = ("NUMBA_CACHE_DIR", "POSYDON_TRACKS_CACHE", "XDG_CACHE_HOME")
    kept = {name: value for name, value in os.environ.items() if name not in unset}
    command = [sys.executable, "-B", "-c", before + JOB]
    output = subprocess.check_output(command, cwd=package.parent, env=kept | variables)
    return tuple(map(int, output.split()))


def test_a_read_only_install_works_without_a_home_and_uses_the_model_cache(package, tmp_path):
    (package / "__pycache__").touch()
    assert job(package) == (4, False)
    scratch = {"POSYDON_TRACKS_CACHE": tmp_path / "scratch"}
    assert [job(package, **scratch) for _ in range(2)] == [(4, False), (4, True)]


def test_a_full_quota_and_an_upgrade_of_a_called_function_give_the_new_value(package):
    assert job(package) == (4, False)
    (package / "called.py").write_text(CALLED.format(10))
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500));"
    assert job(package, full) == (22, False)


def test_no_module_compiles_into_numbas_own_store():
    sources = list(ROOT.glob("posydon_*/**/*.py"))
    assert sources
    assert not [path for path in sources if "from numba import njit" in path.read_text()]
