"""The added columns equal what POSYDON's own functions give."""

import numpy as np
import pandas as pd
import pytest

from posydon_sampling.plugin.rows import binary_rows
from posydon_sampling.targets.histories import one_binary
from posydon_tracks import TimeSeries
from posydon_tracks.analysis.columns import BINARY_SCALARS, PER_BINARY, STAR_SCALARS
from posydon_tracks.analysis.rows import Rows
from tests.environment import needs_posydon
from tests.tracks.histories import END, history

pytestmark = [needs_posydon, pytest.mark.filterwarnings("ignore")]


def write(path, rows, oneline):
    with pd.HDFStore(path) as store:
        store.append("history", rows)
        store.append("oneline", oneline)
        store.put("mass_per_metallicity", pd.DataFrame({"simulated_mass": [1.0]}, [1.0]))
        store.put("ini_parameters", pd.DataFrame({"number_of_binaries": [len(oneline)]}))
    return path


def test_the_spins_of_mergers_are_those_of_posydons_selection(tmp_path):
    from posydon.popsyn.transient_select_funcs import BBH_selection_function, effective_precession

    rng, lives = np.random.default_rng(0), []
    for index in range(20):
        (m1, m2), (a1, a2) = rng.uniform(5, 40, 2), rng.random(2)
        first = {"step_names": "step_SN", "S1_state": "BH", "S1_mass": m1, "S1_spin": a1}
        second = {"S2_state": "BH", "S2_mass": m2, "S2_spin": a2 if index else np.nan}
        lives.append(history(first, second, END, index=index))
    names = [f"S{k}_spin_orbit_tilt_{when}_SN" for k in "12" for when in ("first", "second")]
    oneline = pd.DataFrame(rng.uniform(0, np.pi, (20, 4)), columns=names).assign(metallicity=1.0)
    oneline.loc[1, names] = np.nan
    path = write(tmp_path / "mergers.h5", pd.concat(lives), oneline)
    words = ["chi_eff", "chirp_mass", "mass_ratio"]
    of_stars = [
        f"{role}_{x}"
        for x in ("spin_orbit_tilt", "spin", "mass")
        for role in ("heavier", "lighter")
    ]
    ours = TimeSeries(path).at_age(1e6, [*words, "chi_p", *of_stars])
    np.testing.assert_allclose(
        ours[words], BBH_selection_function(pd.concat(lives), oneline)[words]
    )
    np.testing.assert_allclose(
        ours["chi_p"], effective_precession(*ours[of_stars].fillna(0).T.values)
    )


def test_roche_filling_uses_posydons_lobe_at_periastron():
    from posydon.utils.common_functions import orbital_separation_from_period, roche_lobe_radius

    m1, m2, period, log_R, e = (
        np.random.default_rng(0).uniform(0.1, [50, 50, 1e3, 2, 0.9], (30, 5)).T
    )
    table = {"S1_mass": m1, "S2_mass": m2, "orbital_period": period, "eccentricity": e}
    table |= {"S2_log_R": log_R, "state": np.full(30, "detached")}
    lobe = roche_lobe_radius(m2, m1, (1 - e) * orbital_separation_from_period(period, m1, m2))
    np.testing.assert_allclose(Rows(table.get, table)["S2_roche_filling"], 10**log_R / lobe)


def test_channels_are_posydons(tmp_path):
    from posydon.popsyn.synthetic_population import Population

    cases = [
        ("stable_MT", "Stable RLOF during postMS", "CC1 oRLO2 oCE2 CC2 CO_contact"),
        ("stable_MT", "Stable contact phase", "CC1 redirect_from_CO_HMS_RLO CC2 maxtime"),
        ("stable_reverse_MT", "Stable contact phase", "CC2 oRLO1 CC1"),
        ("stable_reverse_MT", "Stable reverse mass-transfer phase", "CC1"),
        ("unstable_MT", "Unstable RLOF during postMS", "oDoubleCE1 oMerging1 CC1"),
        ("no_MT", "no RLOF", "CC1 redirect_from_CO_HeMS_RLO CC2"),
        ("initial_MT", "initial RLOF", ""),
        (np.nan, np.nan, "redirect_from_ZAMS CC1 FAILED"),
    ]
    lives = [
        history(
            {}, *({"event": one, "step_names": "step_SN"} for one in events.split()), END, index=k
        )
        for k, (*_, events) in enumerate(cases)
    ]
    oneline = pd.DataFrame(cases, columns=["interp_class_HMS_HMS", "mt_history_HMS_HMS", "events"])
    rows = pd.concat(lives)
    rows["step_names"] = rows["step_names"].where(rows["event"].notna(), np.nan)
    population = Population(str(path := write(tmp_path / "channels.h5", rows, oneline)))
    population.calculate_formation_channels()
    ours = TimeSeries(path).at_age(0, "channel")["channel"]
    assert ours.tolist() == population.formation_channels["channel"].tolist()
    assert ours[2] == "ZAMS_oRLO1-contact-reverse_CC2_oRLO1-contact_CC1_END"


def test_a_target_reads_from_the_stars_what_posydon_writes_to_oneline(tmp_path):
    from posydon.binary_evol.binarystar import BinaryStar
    from posydon.binary_evol.singlestar import SingleStar

    stars = (SingleStar(state="H-rich_Core_H_burning", mass=mass) for mass in (30.0, 20.0))
    orbit = {"orbital_period": 9.0, "eccentricity": 0.1}
    binary = BinaryStar(*stars, 0, time=0.0, state="detached", event="ZAMS", **orbit)
    binary.interp_class_HMS_HMS, binary.mt_history_HMS_HMS = "stable_MT", "Stable contact phase"
    for number, name in enumerate(STAR_SCALARS):
        setattr(binary.star_1, name, "PPISN" if name == "SN_type" else number / 10)
    binary.event, binary.star_1.state, binary.star_1.mass = "END", "BH", 10.0
    binary.append_state()
    binary.step_names = ["initial_cond", "step_SN"]
    star = {"only_select_columns": ["state", "mass"], "scalar_names": STAR_SCALARS}
    options = {"S1_kwargs": star, "S2_kwargs": star, "scalar_names": BINARY_SCALARS}
    options |= {"only_select_columns": ["state", "event", "time", *orbit]}
    options |= {"extra_columns": {"step_names": "string"}}
    path = write(tmp_path / "one.h5", binary.to_df(**options), binary.to_oneline_df(**options))

    in_file = TimeSeries(path).at_age(0, PER_BINARY).iloc[0][list(PER_BINARY)]
    rows = one_binary(binary_rows(binary))
    in_run = pd.Series({name: rows[name][0] for name in PER_BINARY}).replace("None", np.nan)
    assert in_file.dropna().to_dict() == in_run.dropna().to_dict()
    assert in_file[["S1_SN_type", "channel"]].tolist() == ["PPISN", "ZAMS_oRLO1-contact_END"]
