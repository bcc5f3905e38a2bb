"""A target sees what happens between rows, or the run is refused."""

import numpy as np
import pytest
from scipy.stats import norm

from benchmarks.cheap_run import BallSimulator, cheap_ini
from posydon_sampling.run.enable import enable_sampling
from posydon_sampling.run.run import run_metallicities
from posydon_sampling.targets import Target, Targets
from posydon_sampling.targets.phases import require_rows
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import enable_tracks
from tests.environment import default_ini, needs_posydon
from tests.sampling.test_targets import low_mass_donor
from tests.tracks.analysis.test_inspirals import inspiral

STOCK = {
    "step_HMS_HMS": {"import": ["posydon.binary_evol.MESA.step_mesa", "MS_MS_step"]},
    "step_detached": {"import": ["posydon.binary_evol.DT.step_detached", "detached_step"]},
}


@pytest.mark.parametrize("born", [(0.323, 0.617), (5.0, 0.95)])
def test_a_double_pulsar_is_found_in_an_inspiral_for_as_long_as_peters_says(born):
    (rows, exact), period, sigma = inspiral(*born), 0.1023, 0.001
    (before, _), (_, eccentricity), (after, _) = exact([0.1024, period, 0.1022]).T
    verdict = Targets({"kind": "BNS", "observed": {"orbital_period": (period, sigma)}}).judge(rows)
    in_gaussian = np.sqrt(2 * np.pi) * sigma * (1 - 2 * norm.sf(3))
    assert verdict.likelihood == pytest.approx((after - before) / 2e-4 * in_gaussian, rel=0.01)

    for offset, is_hit in ((0, True), (0.01, False)):
        seen = {"orbital_period": (period, 1e-9), "eccentricity": (eccentricity + offset, 1e-3)}
        assert Target("BNS", observed=seen)(rows) == is_hit
    assert not Target("BBH", observed={"orbital_period": (period, sigma)})(rows)
    assert not Target("BNS", observed={"orbital_period": (6.0, sigma)})(rows)


def test_limits_that_hold_only_between_two_rows_make_a_hit():
    rows = low_mass_donor()
    assert Target("XRB", limits="5.1 < orbital_period < 6.1")(rows)
    assert Target("LMXB", limits="orbital_period < 7.1")(rows)  # The donor has 1.5 Msun at 7 d.
    assert not Target("LMXB", limits="orbital_period < 6.9")(rows)
    assert not Target("XRB", limits="20 < orbital_period < 30")(rows)  # as the donor dies


@pytest.mark.parametrize(
    ("target", "blind"),
    [
        ("LMXB", r"\[step_detached\]\."),
        ("BeXRB", r"\[step_detached\]\."),
        ("XLF", r"\[step_detached\]\."),
        ({"kind": "XRB", "limits": "donor_log_R > 1.3"}, r"donor_log_R.*\[step_detached\]\."),
        ({"observed": {"S1_log_L": (5, 0.1)}}, r"\[step_HMS_HMS\], \[step_detached\]"),
    ],
)
def test_a_phase_without_rows_that_could_decide_a_target_is_refused(target, blind):
    with pytest.raises(InputError, match=f"{blind}.*posydon-tracks enable"):
        require_rows(Targets(target), STOCK)


def test_what_the_ends_of_phases_decide_is_not_refused(caplog):
    targets = [
        *("XRB", "HMXB", "DCO", "BBH_masses", "GRB"),
        {"kind": "LMXB", "when": "end"},
        {"kind": "BNS", "observed": {"orbital_period": (0.1, 0.01)}},
        {"kind": "XRB", "limits": ["CO_state == 'BH'", "donor_mass_i > 9"], "name": "holes"},
    ]
    require_rows(Targets(targets), STOCK)
    assert not caplog.text
    require_rows([Target(function=len)], STOCK)
    assert "sees only the ends" in caplog.text


def test_the_run_is_refused_before_it_writes_anything(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ini = cheap_ini(100, target="LMXB")
    ini.set("step_detached", "import", STOCK["step_detached"]["import"])
    with pytest.raises(InputError, match="LMXB reads donor_mass"):
        run_metallicities(ini, BallSimulator)
    assert not list(tmp_path.iterdir())


@needs_posydon
def test_enable_warns_a_stock_job_is_refused_and_the_remedy_works(tmp_path, monkeypatch, caplog):
    from posydon.popsyn.synthetic_population import PopulationRunner

    monkeypatch.chdir(tmp_path)
    ini = IniFile.read(default_ini())
    enable_sampling(ini, "LMXB")
    assert "Until then the run is refused" in caplog.text
    ini.write("params.ini")
    with pytest.raises(InputError, match="step_CO_HMS_RLO"):
        PopulationRunner("params.ini").evolve()
    enable_tracks(ini)
    require_rows(Targets({"observed": {"S1_log_L": (5, 0.1)}}), ini.as_dict())
