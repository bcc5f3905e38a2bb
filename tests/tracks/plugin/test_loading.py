"""How POSYDON builds the track steps from an ini file, and what it must never get to do."""

import pytest

from benchmarks.standin_steps import make_binary
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import TRACK_MODULE, enable_tracks
from posydon_tracks.ini.step_options import KEYS
from tests.environment import GRIDS, default_ini, needs_grids, needs_posydon

pytestmark = pytest.mark.filterwarnings("ignore")


def properties_with(tmp_path, section, **options):
    from posydon.binary_evol.simulationproperties import SimulationProperties

    ini = IniFile.read(default_ini())
    enable_tracks(ini)
    for key, value in options.items():
        ini.set(section, key, value)
    ini.write(tmp_path / "params.ini")
    return SimulationProperties.from_ini(str(tmp_path / "params.ini"))


@needs_posydon
def test_we_check_exactly_the_keys_that_a_step_takes():
    from posydon_tracks.plugin.steps import TrackStep

    assert set(KEYS) == set(TrackStep.DEFAULT_KWARGS)


@needs_posydon
def test_a_misspelt_key_is_named_before_the_grid_is_looked_for(tmp_path):
    properties = properties_with(tmp_path, "step_HMS_HMS", end_stat="track")
    properties.set_path("HMS_HMS_path", str(tmp_path))
    with pytest.raises(InputError, match=r"HMS_HMS_TrackStep: 'end_stat'\. Did you mean"):
        properties.load_steps(metallicity=1.0)


@needs_grids
def test_a_column_to_stop_on_has_to_be_in_the_grid(tmp_path):
    stop = {"stop_method": "stop_at_condition", "stop_var_name": "mas", "stop_value": 1}
    properties = properties_with(tmp_path, "step_CO_HeMS", **stop)
    with pytest.raises(InputError, match="grid: 'mas'"):
        properties.load_a_step("step_CO_HeMS", properties.kwargs["step_CO_HeMS"], metallicity=1.0)


@needs_posydon
@pytest.mark.parametrize(("end_state", "file"), [("track", "Zsun.h5"), ("posydon", "Zsun.pkl")])
def test_a_missing_file_is_named_and_starts_no_download(tmp_path, end_state, file):
    properties = properties_with(tmp_path, "step_HMS_HMS", end_state=end_state)
    properties.set_path("HMS_HMS_path", str(tmp_path))
    with pytest.raises(InputError, match=f"There is no file .*{file}"):
        properties.load_steps(metallicity=1.0)


@needs_posydon
def test_posydon_cannot_rebuild_a_step_with_defaults():
    from posydon_tracks.plugin.steps import CO_HeMS_TrackStep

    with pytest.raises(InputError, match="needs a metallicity and a grid_path"):
        CO_HeMS_TrackStep()


@needs_grids
def test_a_step_under_a_new_name_labels_its_rows_with_that_name(tmp_path):
    options = {
        "import": [TRACK_MODULE, "CO_HeMS_TrackStep"],
        "grid_path": str(GRIDS / "CO-HeMS"),
        "interpolation_method": "linear3c_kNN",
    }
    properties = properties_with(tmp_path, "step_helium", **options)
    properties.load_a_step("step_helium", properties.kwargs["step_helium"], metallicity=1.0)
    binary = make_binary(properties, "CO_HeMS", (8.0, 10.0, 2.0))
    properties.flow = {binary.get_total_state(): "step_helium"}
    binary.run_step()
    assert len(binary.step_names) > 4
    assert set(binary.step_names[1:]) == {"step_helium"}
