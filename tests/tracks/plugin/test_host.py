"""An installed POSYDON is judged by what it has."""

import ast
import sys

import pytest

from posydon_tracks.common.errors import InputError
from posydon_tracks.plugin.host import RELIED_ON, require_posydon
from tests.environment import ROOT, needs_posydon

check_again = require_posydon.__wrapped__


@needs_posydon
@pytest.mark.parametrize("version", ["2.3.7", "2.4.0", "2.30.1", "unknown"])
def test_any_version_that_has_it_all_passes_and_an_untested_one_warns(monkeypatch, caplog, version):
    monkeypatch.setattr("posydon.__version__", version)
    check_again()
    assert (f"(version {version})" in caplog.text) == (version != "2.3.7")


@needs_posydon
def test_all_that_is_missing_is_named_whatever_the_version(monkeypatch):
    check_again()
    monkeypatch.delattr("posydon.binary_evol.MESA.step_mesa.MesaGridStep.close")  # not relied on
    monkeypatch.delattr("posydon.binary_evol.MESA.step_mesa.MesaGridStep._find_boundaries")
    monkeypatch.delattr("posydon.utils.common_functions.flip_stars")
    monkeypatch.delattr("posydon.popsyn.binarypopulation.PopulationManager")
    monkeypatch.setitem(sys.modules, "posydon.grids.SN_MODELS", None)
    with pytest.raises(InputError, match="lacks what the plugins rely on") as refusal:
        check_again()
    for name in ("MesaGridStep.p_min", ".flip_stars", "PopulationManager", "grids.SN_MODELS"):
        assert name in str(refusal.value)
    assert "close" not in str(refusal.value)


def test_every_name_that_the_plugins_import_is_checked():
    checked = {"posydon.config.PATH_TO_POSYDON_DATA"}
    only_annotations = "TransientPopulation", "Rates"
    checked |= {f"posydon.popsyn.synthetic_population.{name}" for name in only_annotations}
    for place, names in RELIED_ON.items():
        owner = f"posydon.{place.replace(':', '.')}"
        checked |= {owner, *(f"{owner}.{name}" for name in names.split())}
    imported = {
        f"{node.module}.{alias.name}"
        for path in ROOT.glob("posydon_*/plugin/*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("posydon.")
        for alias in node.names
    }
    assert len(imported) > 20
    assert imported - checked == set()
