"""Points POSYDON at the data folder, forbids its download, and keeps caches private."""

import os
from pathlib import Path

import pytest

from tests.environment import GRIDS, HAS_GRIDS, HAS_POSYDON, POSYDON_SPEC, ROOT

os.environ["MPLBACKEND"] = "Agg"
os.environ["PYTHONPATH"] = str(ROOT)

if HAS_POSYDON:
    os.environ["PATH_TO_POSYDON"] = str(Path(POSYDON_SPEC.origin).parents[1])
    # POSYDON cannot be imported unless this is a folder, with grids or without.
    os.environ["PATH_TO_POSYDON_DATA"] = str(GRIDS.parent if GRIDS.is_dir() else ROOT / "tests")

    import posydon.utils.data_download

    def refuse_download(*args, **kwargs):
        raise AssertionError("POSYDON tried to download its data")

    # Before the steps are imported, since each binds the name on import.
    posydon.utils.data_download.data_download = refuse_download


def pytest_report_header():
    if HAS_POSYDON:
        return f"POSYDON's grids: {GRIDS}" + ("" if HAS_GRIDS else " (missing or incomplete)")
    return "POSYDON is not installed"


@pytest.fixture(scope="session", autouse=True)
def private_model_cache(tmp_path_factory):
    os.environ["POSYDON_TRACKS_CACHE"] = str(tmp_path_factory.mktemp("models"))
