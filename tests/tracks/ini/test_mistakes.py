"""Mistakes in steps, options and columns, and what this machine lacks."""

import importlib
import inspect
import re
from pathlib import Path

import pytest

from posydon_tracks.common.errors import InputError
from posydon_tracks.ini import IniFile, output_columns, stock_values
from posydon_tracks.ini.data_files import data_files
from posydon_tracks.ini.enable import STOCK_MODULE, TRACK_MODULE
from posydon_tracks.ini.missing import warn_of_missing
from posydon_tracks.ini.mistakes import check_ini
from tests.environment import default_ini, needs_interpolators, needs_posydon

INI = f"""\
[step_HMS_HMS]
  import = ['{STOCK_MODULE}', 'MS_MS_step']
  interpolation_method = 'linear3c_kNN'
[step_SN]
  import = ['posydon.binary_evol.SN.step_SN', 'StepSN']
  mechanism = 'Fryer+12-delayed'
  kick = True
  sigma_kick_ECSN = 20.0
[step_CE]
  import = ['posydon.binary_evol.CE.step_CEE', 'StepCEE']
  common_envelope_option_for_HG_star = 'pessimistic'
[extra_hooks]
  import_1 = ['posydon.binary_evol.simulationproperties', 'StepNamesHooks']
  kwargs_1 = {{}}
[BinaryPopulation_options]
  primary_mass_scheme = 'Kroupa2001'
  primary_mass_min = 7.0
  primary_mass_max = 150.0
[BinaryStar_output]
  extra_columns = {{'step_names': 'string'}}
  only_select_columns = ['state', 'time']
[SingleStar_1_output]
  scalar_names = ['f_fb',  # 'a' 'note'
                  #'M4',
                  'SN_type']
"""
OWN_HOOK = ("posydon.binary_evol.simulationproperties", "my_hooks")


def check(*edits):
    text = INI
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    check_ini(IniFile(text))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("'f_fb',", "'f_fb'", "comma is missing between 'f_fb' and 'SN_type'"),
        ("'state', 'time'", "'statetime'", "comma is missing between 'state' and 'time'"),
        ("'time'", "'orbital_priod'", "Did you mean 'orbital_period'"),
        ("'f_fb'", "'natal_kick_velocty'", "Did you mean 'natal_kick_velocity'"),
        ("['state', 'time']", "('state')", "must be a list"),
        ("'step_names'", "'step_times'", "needs TimingHooks"),
        ("sigma_kick_ECSN", "sigma_kick_ecsn", "Did you mean 'sigma_kick_ECSN'"),
        ("20.0", "'20.0'", "must be a finite number"),
        ("True", "'False'", "without quotes"),
        ("Fryer+12-delayed", "Fryer12-delayed", "Did you mean 'Fryer+12-delayed'"),
        ("'pessimistic'", "'Pessimistic'", "Did you mean 'pessimistic'"),
        ("interpolation_method", "interpolation_metod", "Did you mean 'interpolation_method'"),
        ("interpolation_method", "grid_path", "Set HMS_HMS_path in [grid_paths]"),
        ("'StepSN'", "'StepSn'", "Did you mean 'StepSN'"),
        ("CE.step_CEE", "CE.step_CE", "Did you mean 'posydon.binary_evol.CE.step_CEE'"),
        ("[step_SN]", "[step_sn]", "Did you mean 'step_SN'"),
        ("import = ['posydon.binary_evol.SN", "imprt = ['posydon.binary_evol.SN", "needs import"),
        ("[step_CE]", "[grid_paths]\nHMS_HMS_path = 'a.h5'\n[step_CE]", "must be a folder"),
        ("_1 =", "_5 =", "POSYDON skips import_5"),
        ("kwargs_1 = {}", "kwargs_1 = None", "must be a dict"),
        ("Kroupa2001", "Kroupa01", "Did you mean 'Kroupa2001'"),
        ("150.0", "5.0", "primary_mass_min = 7 is above primary_mass_max = 5"),
    ],
)
def test_a_mistake_is_named(old, new, message):
    check()
    with pytest.raises(InputError, match=re.escape(message)):
        check((old, new))


def test_several_mistakes_are_named_at_once():
    with pytest.raises(InputError, match=r"(?s)3 mistakes.*comma.*kick in.*'time'"):
        check(("'f_fb',", "'f_fb'"), ("True", "'True'"), ("'time'", "'tme'"))


def test_code_of_ones_own_may_fill_other_columns_but_needs_its_commas(caplog):
    check(OWN_HOOK, ("'time'", "'my_column', 'orbital_priod'"))
    assert ["orbital_priod" in message for message in caplog.messages] == [True]
    with pytest.raises(InputError, match="between 'mine' and 'other'"):
        check(OWN_HOOK, ("'time'", "'mine' 'other'"))


def test_what_this_machine_lacks_is_a_warning(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH_TO_POSYDON_DATA", str(tmp_path))
    Path("steps.py").write_text("class Kicks: pass")
    ini = IniFile(INI.replace(*OWN_HOOK))
    ini.set("step_SN", "absolute_import", ["steps.py", "Kiks"])
    warn_of_missing(ini)
    for lack in ("[step_dco]", "use_MPI", "my_hooks", "Kiks", "HMS-HMS/1e+00_Zsun.h5"):
        assert lack in caplog.text


@pytest.mark.parametrize(("end_state", "n_interpolators"), [("track", 0), ("posydon", 1)])
def test_a_step_that_ends_on_its_track_needs_no_interpolator(end_state, n_interpolators):
    ini = IniFile(INI)
    ini.set("step_HMS_HMS", "import", [TRACK_MODULE, "HMS_HMS_TrackStep"])
    ini.set("step_HMS_HMS", "end_state", end_state)
    ini.set("step_SN", "mechanism", "Sukhbold+16-engine")
    paths = {str(file.path) for file in data_files(ini.as_dict(), 0.45, Path("data"))}
    grids = {f"data/{name}/4.5e-01_Zsun.h5" for name in ("HMS-HMS", "single_HMS", "single_HeMS")}
    interpolator = "data/HMS-HMS/interpolators/linear3c_kNN/4.5e-01_Zsun.pkl"
    assert paths == {*grids, "data/Sukhbold+16", *[interpolator] * n_interpolators}


def test_the_grid_of_two_overflowing_stars_is_an_input_without_a_grid_path():
    sections = {"step_HMS_HMS_RLO": {"import": [TRACK_MODULE, "HMS_HMS_RLO_TrackStep"]}}
    needed = [file.path for file in data_files(sections, 1.0, Path("data")) if file.is_needed]
    assert needed == [Path("data/HMS-HMS_RLO/1e+00_Zsun.h5")]


@needs_interpolators
def test_posydons_default_with_every_column_has_no_mistake_and_lacks_nothing(caplog):
    ini = IniFile(re.sub(r"#('\w+',?)$", r"\1", default_ini().read_text(), flags=re.MULTILINE))
    assert "Xi" in ini.get("SingleStar_2_output", "scalar_names")
    check_ini(ini)
    warn_of_missing(ini)
    assert not caplog.messages


@needs_posydon
def test_the_tables_of_keys_and_columns_are_posydons():
    from posydon.binary_evol import binarystar, singlestar
    from posydon.binary_evol.SN import step_SN
    from posydon.binary_evol.track_match import TrackMatcher

    from posydon_tracks.plugin.extensions import ONELINE_DEFAULTS

    for module, classes in stock_values.STEPS.items():
        for name, rules in classes.items():
            step = getattr(importlib.import_module(module), name)
            defaults = dict(getattr(step, "DEFAULT_KWARGS", {}))
            defaults |= TrackMatcher.DEFAULT_KWARGS if "track_matcher" in defaults else {}
            for part in getattr(step, "__mro__", [step]):
                parameters = inspect.signature(part).parameters.values()
                defaults |= {p.name: p.default for p in parameters if p.default is not p.empty}
            assert rules.keys() == defaults.keys(), name
            for key, value in defaults.items():
                rules[key](value, key)
    for mechanism in step_SN.StepSN().mechanisms:
        stock_values.STEPS[step_SN.__name__]["StepSN"]["mechanism"](mechanism, "mechanism")
    folders = {Path(path).name for name, path in vars(step_SN).items() if "path_to_" in name}
    assert folders == set(stock_values.SUPERNOVA_TABLES.values())
    assert set(output_columns.BINARY_PROPERTIES) == set(binarystar.BINARYPROPERTIES)
    assert set(output_columns.STAR_PROPERTIES) == {*singlestar.STARPROPERTIES, "log_Teff"}
    assert set(ONELINE_DEFAULTS) <= set(output_columns.BINARY_SCALARS)
