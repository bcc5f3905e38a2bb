"""The supernova models that POSYDON's interpolator is spared."""

import numpy as np
import pytest

from benchmarks.standin_steps import make_binary, simulation, take_step
from tests.environment import default_ini, needs_interpolators

pytestmark = [needs_interpolators, pytest.mark.filterwarnings("ignore")]


@pytest.mark.parametrize("is_users", [False, True], ids=["another mechanism", "the user's own"])
def test_the_models_that_a_run_can_read_are_the_stock_ones(is_users):
    from posydon.grids.SN_MODELS import SN_MODELS, get_SN_MODEL_NAME

    from posydon_tracks.plugin.supernova_models import skip_unread_models

    properties = simulation(default_ini(), "CO_HeMS", tracks=False)
    step_class, options = properties.kwargs["step_SN"]
    options["mechanism"] = "Fryer+12-rapid"
    properties.step_SN = print if is_users else step_class(**options)
    read = list(SN_MODELS) if is_users else [get_SN_MODEL_NAME(vars(properties.step_SN))]
    step = properties.step_CO_HeMS
    initial = np.sqrt([step.m1_max * 5, step.m2_max * step.m2_min, step.p_max * 1])

    def remnants():
        star = take_step(make_binary(properties, "CO_HeMS", initial), "CO_HeMS").star_1
        return {model: getattr(star, model) for model in SN_MODELS}

    stock = remnants()
    skip_unread_models(properties)
    assert stock[read[0]] is not None
    np.testing.assert_equal(remnants(), {k: v if k in read else None for k, v in stock.items()})
