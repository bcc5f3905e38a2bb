"""Mistakes that POSYDON would pass over, as both `enable` commands meet them."""

import re

import pytest

from benchmarks.toy_posydon import toy_ini
from posydon_sampling.commands import main as sampling
from posydon_tracks.commands import main as tracks
from posydon_tracks.ini import IniFile, stock_sections
from posydon_tracks.ini.enable import STOCK_MODULE
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION
from tests.environment import default_ini, needs_posydon

INI = f"""{toy_ini().text}\
[step_mine]
  import = ['{STOCK_MODULE}', 'MS_MS_step']
[my_notes]
  anything = 1
[extra_hooks]
  import_4 = ['mine', 'Hook']
  kwargs_4 = {{}}
"""


@pytest.fixture(params=[(tracks, []), (sampling, ["--target", "DCO"])], ids=["tracks", "sampling"])
def enable(request, tmp_path):
    def edited(old, new):
        assert old in INI
        (path := tmp_path / "params.ini").write_text(before := INI.replace(old, new))
        program, options = request.param
        if program(["enable", str(path), *options]) == 0:
            return IniFile.read(path)
        assert path.read_text() == before
        return None

    return edited


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("primary_mass_max", "primary_mass_mx", "Did you mean 'primary_mass_max'"),
        ("metallicities", "metallicity", "Did you mean 'metallicities'"),
        ("CO_HeMS_path", "CO-HeMS_path", "Did you mean 'CO_HeMS_path'"),
        ("include_S2", "include_s2", "Did you mean 'include_S2'"),
        ("[grid_paths]", "[grid_path]", "Did you mean 'grid_paths'"),
        ("kwargs_4", "kwarg_4", "Did you mean 'kwargs_4'"),
        ("kwargs_4", "kwargs_3", "needs import_3"),
        ("['mine', 'Hook']", "5", "needs import_4"),
        ("['benchmarks.toy_posydon', 'Flow']", "'Flow'", "[flow] needs import"),
        ("[1.0]", "[0.0142]", "in solar units"),
        ("binaries = 10", "binaries = 1,000", "whole number"),
        ("binaries = 10", "binaries = 1e999", "whole number"),
    ],
)
def test_a_mistake_is_named_and_the_file_is_left_alone(enable, capsys, old, new, message):
    assert enable(old, new) is None
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "key", "expected"),
    [
        ("[1.0]", "1.0, 0.1", "metallicities", "[1.0, 0.1]"),
        ("binaries = 10", "binaries = 1e6", "number_of_binaries", "1000000"),
    ],
)
def test_spellings_on_which_posydon_crashes_are_rewritten(enable, old, new, key, expected):
    assert repr(enable(old, new).get(OPTIONS_SECTION, key)) == expected


@needs_posydon
def test_all_of_posydons_own_keys_and_metallicities_are_known():
    from posydon.popsyn.defaults import default_kwargs
    from posydon.utils.common_functions import convert_metallicity_to_string

    text = re.sub(r"^#(  \w+ = )", r"\1", default_ini().read_text(), flags=re.MULTILINE)
    assert "orbital_separation_max" in IniFile(text).section(OPTIONS_SECTION)
    stock_sections.check_stock_sections(IniFile(text))
    assert set(default_kwargs) <= set(stock_sections.POPULATION_KEYS)
    with pytest.raises(ValueError, match=re.escape(str(list(stock_sections.METALLICITIES)))):
        convert_metallicity_to_string(0.5)
