import numpy as np
import pytest
from statsmodels.stats.meta_analysis import combine_effects

from survproto.evaluation.inference.estimates import Estimate
from survproto.evaluation.inference.meta_analysis import pool


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_random_effects_match_statsmodels_and_never_collapse_by_rounding():
    rng = np.random.default_rng(0)
    for _ in range(200):
        variances = rng.uniform(0.005, 0.05, rng.integers(2, 8))
        values = rng.normal(scale=0.3, size=len(variances))
        pooled = pool([Estimate(*study, np.inf) for study in zip(values, variances, strict=True)])
        expected = combine_effects(values, variances, method_re="pm", atol=1e-3)
        assert (pooled.tau > 0) == (pooled.i_squared > 0)
        assert pooled.tau**2 == pytest.approx(expected.tau2, rel=0.01, abs=1e-4)
        assert pooled.mean.value == pytest.approx(expected.mean_effect_re, abs=1e-3)
        assert pooled.mean.variance == pytest.approx(expected.var_eff_w_re, rel=0.01)
        assert pooled.common.value == pytest.approx(expected.mean_effect_fe)
