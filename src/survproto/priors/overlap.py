"""Recognising a prior's cancer in a cohort whose ids and times have both been changed.

Apart from the main axes of variation, a cohort's score vector is mostly the chance of which
patients died. Another cohort repeats that chance only if it has the same patients.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from survproto.data.cohort import Cohort
from survproto.data.features import feature_key
from survproto.priors.summaries import CancerSummary, martingale_residuals, normal_scores

MIN_PATIENTS = 20
MIN_FEATURES = 100
SAME_PATIENTS = 0.3  # Other patients, even of a like cancer, give a correlation of up to 0.28.
_N_FEATURES = 2000
_MOST_PATIENTS = 2000  # In a larger cohort, one cancer's patients would be too small a part.


def echoed_cancers(cancers: Mapping[str, CancerSummary], cohort: Cohort) -> list[str]:
    """The cancers whose score vector the cohort repeats in some view."""
    if not cancers or cohort.outcome is None or not MIN_PATIENTS <= len(cohort) <= _MOST_PATIENTS:
        return []
    summaries = [(name, view) for name, cancer in cancers.items() for view in cancer.views.values()]
    found = set()
    for view_name, view in cohort.views.items():
        patients = cohort[view.present & np.isfinite(cohort.outcome.time)]
        sample = set(map(feature_key, view.features[:: 1 + len(view.features) // 200]))
        related = [(name, part) for name, part in summaries if not sample.isdisjoint(part.keys)]
        if not related or len(patients) < MIN_PATIENTS or len(view.features) < MIN_FEATURES:
            continue
        keys, x = normal_scores(patients.views[view_name], _N_FEATURES)
        score = (martingale_residuals(patients.observed) @ x).numpy()
        for name, part in related:
            rows = keys.get_indexer(pd.Index(part.keys))
            if (n := (rows >= 0).sum()) >= MIN_FEATURES:
                stored = part.values[rows >= 0].astype(float)
                both = np.c_[stored[:, 0], score[rows[rows >= 0]]]
                rest = both - stored[:, 1:] @ np.linalg.lstsq(stored[:, 1:], both)[0]
                if (
                    rest.any(axis=0).all()
                    and np.corrcoef(rest.T)[0, 1] > SAME_PATIENTS + 2 / n**0.5
                ):
                    found.add(name)
    return sorted(found)
