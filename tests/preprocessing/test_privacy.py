from dataclasses import replace

import numpy as np
import pytest
from helpers import cohort
from safetensors.numpy import load_file
from sklearn.metrics import roc_auc_score

from survproto import SurvivalModel
from survproto.preprocessing import Preprocessing


def with_values(patients, values):
    return replace(patients, views={"mrna": replace(patients.views["mrna"], values=values)})


def distance_to_nearest(values, stored):
    """For each patient and feature, the distance to that feature's nearest stored number."""
    return np.abs(values[:, :, None] - stored).min(axis=2)


@pytest.mark.parametrize("experiment", ["ridge", "en_cox"])
def test_training_profiles_match_a_saved_model_no_better_than_others(experiment, tmp_path):
    everyone = cohort(200, views=["mrna"], n_features={"mrna": 150})
    trained, values = np.arange(200) < 100, everyone.views["mrna"].values
    model = SurvivalModel(experiment, ["model.calibration_folds=0"]).fit(everyone[trained])
    model.save(tmp_path / "model")
    arrays = load_file(tmp_path / "model" / "weights.safetensors")
    numbers = np.concatenate([array.astype("float32").ravel() for array in arrays.values()])
    assert np.isin(values[trained], numbers).mean() < 0.001

    scaler = model.estimator_.preprocessor.scalers["mrna"]
    values, knots = scaler.values(everyone.views["mrna"]), scaler.knots
    nearness = -np.median(distance_to_nearest(values, knots), axis=1)
    within_range = ((values >= knots[:, 0]) & (values <= knots[:, -1])).mean(axis=1)
    # An attack that knows nothing has an area of 0.5, with a standard error of 0.04.
    assert roc_auc_score(trained, nearness) < 0.62
    assert roc_auc_score(trained, within_range) < 0.62


@pytest.mark.parametrize("scale", ["rank", "compact"])
@pytest.mark.parametrize("n_nonzero", [1, 2, 4, 5, 20, 21, 22, 41])
def test_zeros_do_not_single_out_a_patient(scale, n_nonzero):
    """A stored number that moves with one patient's value must move with several patients'."""
    patients = cohort(60, views=["mrna"], n_features={"mrna": 2})
    values = patients.views["mrna"].values.copy()
    values[:, 0] = np.where(np.arange(60) < n_nonzero, np.linspace(1, 2, 60), 0)

    def knots(values):
        return Preprocessing(scale).fit(with_values(patients, values))[0].scalers["mrna"].knots

    nudges = np.eye(60, dtype="float32")[:n_nonzero, :, None] * np.float32([0.001, 0])
    stored = knots(values)
    n_contributors = sum(np.abs(knots(values + nudge) - stored) > 1e-9 for nudge in nudges)
    assert not np.isin(n_contributors, [1, 2]).any()
    assert len(stored) == (2 if n_nonzero >= 5 else 1)
