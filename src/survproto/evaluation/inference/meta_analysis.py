"""One estimate from several independent studies, by a random-effects model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special
from statsmodels.stats.meta_analysis import combine_effects

from survproto.evaluation.inference.estimates import Estimate


class Pooled(NamedTuple):
    """The mean effect over studies, and how much the studies differ.

    Attributes:
        mean: The random-effects mean.
        common: The estimate if all studies have one true effect.
        weights: Each study's share of the random-effects mean.
        tau: The standard deviation of the studies' true effects.
        i_squared: The share of the studies' spread that chance does not explain, from Cochran's Q.
        heterogeneity_p: The p-value of Cochran's Q.
    """

    mean: Estimate
    common: Estimate
    weights: np.ndarray
    tau: float
    i_squared: float
    heterogeneity_p: float


def pool(studies: Sequence[Estimate]) -> Pooled:
    """Pool two or more studies, with Paule and Mandel's variance between them.

    The interval uses Student's t on one degree of freedom fewer than there are studies. With this
    variance, that is Hartung and Knapp's interval in the form that is never narrower than Wald's.
    """
    values, variances = np.array([(study.value, study.variance) for study in studies]).T
    with np.errstate(all="ignore"):
        fit = combine_effects(values, variances, method_re="pm", atol=1e-10)
    freedom = len(studies) - 1
    return Pooled(
        Estimate(fit.mean_effect_re, fit.var_eff_w_re, freedom),
        Estimate(fit.mean_effect_fe, fit.var_eff_w_fe, np.inf),
        fit.weights_rel_re,
        fit.tau2**0.5,
        1 - freedom / max(fit.q, freedom),
        special.chdtrc(freedom, fit.q),
    )
