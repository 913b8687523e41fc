"""One estimate from several independent studies, by a random-effects model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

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
    freedom = len(studies) - 1

    def cochran_q(between: float) -> float:
        weights = 1 / (variances + between)
        return weights @ (values - np.average(values, weights=weights)) ** 2

    # The solver in statsmodels returns 0 whenever rounding takes its last step past the root.
    q, between = cochran_q(0), 0.0
    if q > freedom:
        between = optimize.brentq(lambda v: cochran_q(v) - freedom, 0, 2 * values.var(ddof=1))
    weights, common = 1 / (variances + between), 1 / variances
    return Pooled(
        Estimate(np.average(values, weights=weights), 1 / weights.sum(), freedom),
        Estimate(np.average(values, weights=common), 1 / common.sum(), np.inf),
        weights / weights.sum(),
        between**0.5,
        1 - freedom / max(q, freedom),
        special.chdtrc(freedom, q),
    )
