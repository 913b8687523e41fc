"""An estimator of the user's own."""

from dataclasses import dataclass

import numpy as np
import torch
from helpers import cohort

from survproto.models.ridge import RidgeCox


@dataclass
class InNumPy(RidgeCox):
    def risk(self, patients):
        return torch.from_numpy(super().risk(patients).numpy())


def test_a_risk_that_is_written_in_numpy_can_be_fitted():
    patients = cohort()
    risks = [model().fit(patients).predict(patients) for model in (InNumPy, RidgeCox)]
    np.testing.assert_allclose(*risks)
