import numpy as np
import pytest
from helpers import cohort, config
from sksurv.ensemble import ExtraSurvivalTrees, GradientBoostingSurvivalAnalysis
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
from sksurv.svm import FastKernelSurvivalSVM, FastSurvivalSVM
from sksurv.tree import SurvivalTree
from sksurv.util import Surv

from survproto import workflows
from survproto.errors import UserError
from survproto.models.classical.scikit_survival import ScikitSurvival

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize(
    ("library", "sign", "savable"),
    [
        (CoxPHSurvivalAnalysis(alpha=10), 1, True),
        (CoxnetSurvivalAnalysis(alphas=[0.1]), 1, True),
        (FastSurvivalSVM(rank_ratio=0.5, fit_intercept=True, random_state=0), -1, False),
        (FastSurvivalSVM(alpha=0.01, random_state=0), 1, True),
        (SurvivalTree(random_state=0), 1, True),
        (ExtraSurvivalTrees(5, random_state=0), 1, True),
        (GradientBoostingSurvivalAnalysis(n_estimators=9, subsample=0.5, random_state=0), 1, True),
        (FastKernelSurvivalSVM(kernel="rbf", random_state=0), 1, False),
    ],
    ids=lambda value: type(value).__name__,
)
def test_risks_are_the_librarys_and_are_saved_where_arrays_can_hold_them(library, sign, savable):
    train, test = cohort(signal=2), cohort(300, signal=2, seed=1)
    model = ScikitSurvival(estimator=library, calibration_folds=0).fit(train)
    x, new = (model.preprocessor.transform(c).joined().numpy() for c in (train, test))
    library.fit(x, Surv.from_arrays(train.outcome.event, train.outcome.time))
    if savable:
        model = ScikitSurvival(estimator=library).restore(model.state())
    else:
        with pytest.raises(UserError, match="SVM cannot be saved without pickle"):
            model.state()
    np.testing.assert_allclose(model.predict(test), sign * library.predict(new), atol=1e-6)
    assert np.corrcoef(model.predict(test), test.annotations.true_risk)[0, 1] > 0.1


def test_a_run_that_cannot_save_its_model_finishes_and_says_so(tmp_path, caplog):
    settings = config("boosting", "cv.folds=2", "report=false", "wandb.mode=disabled")
    settings["model"]["estimator"] |= {"dropout_rate": 0.3, "n_estimators": 10}
    assert len(workflows.train(settings, tmp_path, cohort())["folds"]) == 2
    assert "without pickle" in caplog.text
    assert not (tmp_path / "model").exists()
