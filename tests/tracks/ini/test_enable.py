import difflib
import logging

import pytest

from posydon_tracks.commands import main
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import STOCK_MODULE, TRACK_MODULE, enable_tracks, log_what_is_enabled
from posydon_tracks.ini.imports import users_keys
from posydon_tracks.ini.mistakes import check_ini
from posydon_tracks.ini.phases import phases_without_rows
from tests.environment import default_ini, needs_posydon

INI = f"""\
[step_HMS_HMS]
  import = ['{STOCK_MODULE}', 'MS_MS_step']  # my note
  interpolation_method = 'linear3c_kNN'
[step_CO_HeMS]
  import = ['{STOCK_MODULE}', 'CO_HeMS_step']
  absolute_import = ['mine.py', 'MyStep']
[step_renamed]
  import = ['{STOCK_MODULE}', 'CO_HMS_RLO_step']
  track_tolerance = 0.02
[step_detached]
  import = ['posydon.binary_evol.DT.step_detached', 'detached_step']
[BinaryStar_output]
  only_select_columns = ['state', 'V_sys']
[SingleStar_1_output]
  include_S1 = True
[SingleStar_2_output]
  include_S2 = False
  only_select_columns = ['mass']
"""


def test_stock_steps_are_switched_under_any_name_and_custom_ones_are_kept(caplog):
    caplog.set_level(logging.INFO)
    ini = IniFile(INI)
    enable_tracks(ini)
    assert ini.get("step_HMS_HMS", "import") == [TRACK_MODULE, "HMS_HMS_TrackStep"]
    assert ini.get("step_renamed", "import") == [TRACK_MODULE, "CO_HMS_RLO_TrackStep"]
    assert ini.get("step_renamed", "track_tolerance") == 0.02
    assert ini.section("step_CO_HeMS") == IniFile(INI).section("step_CO_HeMS")
    assert "# my note" in ini.text
    log_what_is_enabled(ini)
    assert "[step_CO_HeMS] holds a step of your own" in caplog.text
    assert "--end-state posydon keeps those" in caplog.text


def end_states(ini):
    return [ini.get(name, "end_state") for name in ("step_HMS_HMS", "step_renamed")]


def test_phases_end_on_their_tracks_unless_the_command_or_the_file_says_otherwise(tmp_path):
    path = tmp_path / "params.ini"
    path.write_text(INI)
    for options, expected in [
        ([], "track"),
        (["--end-state", "posydon"], "posydon"),
        ([], "posydon"),
        (["--end-state", "track"], "track"),
    ]:
        assert main(["enable", str(path), *options]) in (0, None)
        assert end_states(IniFile.read(path)) == [expected] * 2


@pytest.mark.parametrize(
    "section",
    [
        "[step_CE]\n  common_envelope_option_for_lambda = 'lambda_from_profile_gravitational'",
        "[step_SN]\n  use_interp_values = False",
    ],
)
def test_the_nearest_run_stays_where_a_later_step_reads_its_profile(section):
    ini = IniFile(INI + section)
    enable_tracks(ini)
    assert end_states(ini) == ["track", "posydon"]


def test_the_step_for_eccentric_births_is_switched_too():
    ini = IniFile(f"{INI}[step_HMS_HMS_RLO]\n  import = ['{STOCK_MODULE}', 'HMS_HMS_RLO_step']")
    enable_tracks(ini)
    assert ini.get("step_HMS_HMS_RLO", "import") == [TRACK_MODULE, "HMS_HMS_RLO_TrackStep"]


def test_columns_are_added_to_a_selection_but_no_selection_is_made():
    ini = IniFile(INI)
    enable_tracks(ini)
    assert ini.get("BinaryStar_output", "only_select_columns")[:3] == ["state", "V_sys", "event"]
    assert "lg_wind_mdot" in ini.get("SingleStar_2_output", "only_select_columns")
    assert ini.get("SingleStar_2_output", "include_S2")
    assert ini.get("SingleStar_1_output", "only_select_columns") is None
    assert ini.get("extra_hooks", "import_1")[1] == "StepNamesHooks"


def test_the_command_can_be_run_twice_and_adds_even_rows(tmp_path):
    path, output = tmp_path / "params.ini", tmp_path / "out.ini"
    path.write_text(INI)
    assert main(["enable", str(path), "-o", str(output), "--detached-rows", "30"]) == 0
    once = output.read_text()
    assert main(["enable", str(output)]) == 0
    assert (output.read_text(), path.read_text()) == (once, INI)
    assert IniFile(once).get("step_detached", "n_o_steps_history") == 30


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("track_tolerence = 0.1", "Did you mean 'track_tolerance'"),
        ("end_state = 'Track'", "Did you mean 'track'"),
        ("end_state = track", "Text needs quotes"),
        ("track_method = ['aligned']", "Unknown track_method"),
        ("track_tolerance = -1", "at least 0 and at most 1"),
        ("track_tolerance = '0.1'", "must be a finite number"),
        ("verbose = 'False'", "True or False"),
        ("track_interpolation = True", "track_interpolation = False"),
        ("stop_method = 'stop_at_condition'", "needs a stop_var_name"),
    ],
)
def test_a_bad_option_is_named_and_the_file_is_left_alone(tmp_path, capsys, line, message):
    path = tmp_path / "params.ini"
    text = INI.replace("[step_CO_HeMS]", f"  {line}\n[step_CO_HeMS]")
    path.write_text(text)
    assert main(["enable", str(path)]) == 1
    assert message in capsys.readouterr().err
    assert [file.read_text() for file in tmp_path.iterdir()] == [text]


def test_a_bare_metallicity_becomes_the_list_that_posydon_needs():
    ini = IniFile(INI + "[BinaryPopulation_options]\nmetallicities = 0.1\n")
    enable_tracks(ini)
    assert ini.get("BinaryPopulation_options", "metallicities") == [0.1]


def test_an_ini_without_grid_steps_is_refused():
    with pytest.raises(InputError, match="none of POSYDON's grid steps"):
        enable_tracks(IniFile("[flow]\nimport = ['a', 'b']\n"))


@needs_posydon
def test_of_posydons_default_ini_only_eight_imports_are_rewritten():
    ini = IniFile.read(default_ini())
    before = ini.text.splitlines()
    enable_tracks(ini)
    removed = [line for line in difflib.ndiff(before, ini.text.splitlines()) if line[0] == "-"]
    assert len(removed) == 8
    assert all("import = ['posydon.binary_evol" in line for line in removed)
    assert len(phases_without_rows(IniFile.read(default_ini()).as_dict())) == 8
    assert phases_without_rows(ini.as_dict()) == users_keys(ini.as_dict()) == []
    check_ini(ini)


@pytest.mark.parametrize(
    ("line", "has_rows"),
    [("n_o_steps_history = 1", False), ("n_o_steps_history = 30", True), ("dt = 1e5", True)],
)
def test_posydons_own_keys_give_a_phase_rows(line, has_rows):
    ini = IniFile(INI.replace("[BinaryStar_output]", f"  {line}\n[BinaryStar_output]"))
    assert ("step_detached" not in phases_without_rows(ini.as_dict())) == has_rows


@pytest.mark.parametrize(
    ("line", "message"),
    [("track_tolerance = 2", "at most 1"), ("do_tide = False", "Did you mean 'do_tides'")],
)
def test_the_keys_of_a_detached_track_step_are_checked(tmp_path, capsys, line, message):
    path = tmp_path / "params.ini"
    path.write_text(INI.replace("[BinaryStar_output]", f"  {line}\n[BinaryStar_output]"))
    assert main(["enable", str(path)]) == 1
    assert message in capsys.readouterr().err


@needs_posydon
def test_the_two_plugins_can_be_enabled_in_either_order():
    from posydon_sampling.run.enable import enable_sampling

    first, second = IniFile.read(default_ini()), IniFile.read(default_ini())
    enable_tracks(first)
    enable_sampling(first, "DCO")
    enable_sampling(second, "DCO")
    enable_tracks(second)
    assert [first.section(name) for name in first.sections()] == [
        second.section(name) for name in first.sections()
    ]


def test_the_command_names_a_missing_comma_between_columns(tmp_path, capsys):
    path = tmp_path / "params.ini"
    path.write_text(INI.replace("'state', 'V_sys'", "'state' 'V_sys'"))
    assert main(["enable", str(path)]) == 1
    assert "comma" in capsys.readouterr().err
