import pytest

from benchmarks.toy_posydon import toy_ini
from posydon_sampling.commands import main
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.draw_queue import SingleJob
from posydon_sampling.run.settings import SECTION, read_settings
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini import IniFile
from tests.environment import default_ini, needs_posydon
from tests.sampling.populations import (
    oneline_table,
    sampled_ini,
    simulate_run,
    toy_config,
    write_population,
)


@pytest.fixture
def path(tmp_path):
    toy_ini().write(tmp_path / "params.ini")
    return tmp_path / "params.ini"


def enable(path, *arguments):
    return main(["enable", str(path), *map(str, arguments)])


def test_changes_one_line_and_a_second_call_keeps_the_users_settings(path):
    original = path.read_text().splitlines()
    assert enable(path, "--target", "DCO", "--goal", "hits") == 0
    once = path.read_bytes()
    assert set(original) - set(path.read_text().splitlines()) == {"  orbital_scheme = 'separation'"}
    assert enable(path, "--target", "DCO") == enable(path) == 0
    assert path.read_bytes() == once
    assert read_settings(IniFile.read(path)).goal == "hits"


def test_several_targets_and_another_output(path, tmp_path):
    before, heavy = path.read_bytes(), {"kind": "BBH", "limits": ["chirp_mass > 20"]}
    assert enable(path, "--target", "XRB", "--target", heavy, "-o", tmp_path / "new.ini") == 0
    assert path.read_bytes() == before
    assert read_settings(IniFile.read(tmp_path / "new.ini")).target == ["XRB", heavy]


def test_windows_file_with_a_bare_metallicity_gives_the_clean_files_config(path):
    text = toy_ini(metallicities=0.1).text.replace("binaries = 10", "binaries = 2_000_000")
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert enable(path, "--target", "DCO") == 0
    (config,) = RunConfig.from_ini(IniFile.read(path))
    assert (config.metallicity, config.n) == (0.1, 2_000_000)
    assert config.options["metallicities"] == [0.1]
    assert path.read_bytes().count(b"\n") == path.read_bytes().count(b"\r\n")


@pytest.mark.parametrize(
    ("old", "new", "arguments", "message"),
    [
        ("", "", [], "no target"),
        ("", "", ["--target", "LMXRB"], "Did you mean 'LMXB'"),
        ("", "", ["--target", "DCO", "--method", "stropwafel"], "Did you mean 'stroopwafel'"),
        ("'Salpeter'", "Salpeter", ["--target", "DCO"], "needs quotes"),
        ("binaries = 10", "binaries = 1e12", ["--target", "DCO"], "number_of_binaries"),
        ("include_S2 = True", "include_S2 = False", ["--target", "DCO"], "include_S2"),
        ("", "", ["--target", "DCO", "--warm-start", "lost.h5"], "warm_start: There is no file"),
        ("'state', 'mass'", "'mass', 'state' 'spin'", ["--target", "DCO"], "comma is missing"),
        ("[1.0]", "[1.0, 1]", ["--target", "DCO"], "each metallicity once"),
    ],
)
def test_bad_input_gives_one_message_and_changes_nothing(
    path, capsys, old, new, arguments, message
):
    path.write_text(text := path.read_text().replace(old, new))
    assert enable(path, *arguments) == 1
    assert message in capsys.readouterr().err
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("steer_kick", True, "Did you mean 'steer_kicks'"),
        ("steer_kicks", "True", "True or False"),
        ("goal", "Hits", "Did you mean 'hits'"),
        ("warm_start", 0.1, "warm_start must be a path"),
        ("max_failed_share", 50, "max_failed_share .* at most 1, not 50"),
        ("stop_at_hits", 0, "stop_at_hits"),
        ("stop_at_relative_error", 5, "stop_at_relative_error"),
        ("binary_time_limit", -1, "binary_time_limit"),
        ("output_files", "hits.csv", "output_files must be a list"),
        ("keep_histories", True, "keep_histories"),
    ],
)
def test_bad_setting_is_named(key, value, message):
    ini = sampled_ini()
    ini.set(SECTION, key, value)
    with pytest.raises(InputError, match=message):
        read_settings(ini)


def test_a_warm_start_beside_the_ini_is_read_at_once(path, capsys):
    config = toy_config(number_of_binaries=50)
    write_population(
        path.with_name("earlier.h5"), oneline_table(config, simulate_run(SingleJob(config)))
    )
    assert enable(path, "--target", "DCO", "--warm-start", "earlier.h5") == 0
    path.write_text(path.read_text().replace("primary_mass_min = 7.0", "primary_mass_min = 149.9"))
    assert enable(path) == 1
    assert "within the ranges of this run's prior" in capsys.readouterr().err


@needs_posydon
def test_either_order_with_tracks_gives_the_same_job(tmp_path):
    from posydon.popsyn.io import binarypop_kwargs_from_ini, simprop_kwargs_from_ini

    from posydon_tracks.commands import main as tracks

    first, second = str(tmp_path / "first.ini"), str(tmp_path / "second.ini")
    assert tracks(["enable", str(default_ini()), "-o", first]) == 0
    assert enable(first, "--target", "DCO") == 0
    assert enable(default_ini(), "--target", "DCO", "-o", second) == 0
    assert tracks(["enable", second]) == 0
    one, other = map(simprop_kwargs_from_ini, (first, second))
    assert sorted(map(repr, one.pop("extra_hooks"))) == sorted(map(repr, other.pop("extra_hooks")))
    assert one == other
    assert binarypop_kwargs_from_ini(first) == binarypop_kwargs_from_ini(second)
