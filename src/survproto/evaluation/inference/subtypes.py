"""Whether survival differs between subtypes that cross-validated models assigned."""

import numpy as np
import pandas as pd
from scipy import special

from survproto.evaluation.inference.estimates import is_cross_validated, normal_scores, overlap
from survproto.evaluation.inference.hazards import log_rank
from survproto.evaluation.inference.likelihood import PartialLikelihood


def compare_subtypes(patients: pd.DataFrame) -> float:
    """The log-rank p-value of the column ``subtype``, allowing for cross-validation.

    Outcomes reach the subtypes through the models' codes. As for every held-out statistic, the
    variance is multiplied by 1 + R, where R is here the multiple correlation between the score
    residuals of the omics score and those of the subtypes.
    """
    p = log_rank(patients, patients["subtype"])
    if np.isnan(p) or not is_cross_validated(patients):
        return p
    indicators = pd.get_dummies(patients["subtype"], drop_first=True).to_numpy(float)
    x = np.c_[normal_scores(patients, "omics_score"), indicators]
    scores = PartialLikelihood(patients).derivatives(x, np.zeros(x.shape[1])).scores
    freedom, inflation = indicators.shape[1], 1 + overlap(scores[:, 0], scores[:, 1:])
    return float(special.chdtrc(freedom, special.chdtri(freedom, p) / inflation))
