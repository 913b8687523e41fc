"""How well models travel: to other platforms, to other depths, and past the checks.

    python experiments/transfer.py DATA outside survproto
    python experiments/transfer.py DATA outside pclsurv slcgf --mirna
    python experiments/transfer.py DATA depth survproto pclsurv --mirna
    python experiments/transfer.py DATA refusals

DATA holds three folders of cohort folders: cohorts/ (TCGA), transcriptomes/ (TCGA, as GDC gives
them) and outside/ (other studies, each named CANCER_STUDY).
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from survproto import SurvivalModel
from survproto.concordance import harrell_c
from survproto.data.cohort import Cohort
from survproto.data.folds import make_folds
from survproto.data.sources import load
from survproto.errors import UserError
from survproto.preprocessing.compatibility import check_compatible

RNG = np.random.default_rng(0)
FEW = 60


def fit(experiment: str, train: Cohort) -> SurvivalModel:
    settings = ["device=cpu", "model.calibration_folds=0", "prior=null"]
    return SurvivalModel(experiment, settings).fit(train)


def tcga(path: Path, mirna: bool) -> Cohort:
    """A cancer's patients who have mRNA, with or without their miRNA."""
    files = (
        {"mirna": str(path.parents[1] / "cohorts" / path.name / "mirna.csv.gz")} if mirna else {}
    )
    cohort = load(path=path, views=["mrna", *files], files=files, complete=False)
    return cohort[cohort.views["mrna"].present]


def outside(data: Path, experiments: list[str], mirna: bool) -> Iterator[dict]:
    """Train on each study's cancer, adapt to the study, and score it."""
    for folder in sorted((data / "outside").iterdir()):
        study = load(path=folder, complete=False)
        for source in ("cohorts", "transcriptomes"):
            path = data / source / folder.name.split("_")[0]
            if not path.is_dir() or path == data / "cohorts" / "gbm":  # Its genes have no names.
                continue
            train = tcga(path, mirna)
            for experiment in experiments:
                model = fit(experiment, train)
                row = {"experiment": experiment, "source": source, "study": folder.name}
                for label, size in {"all": len(study), "20": 20, "10": 10}.items():
                    adapted = model.adapt(study[RNG.permutation(len(study))[:size]])
                    risk = adapted.predict(study).to_numpy()
                    row[f"c_{label}"] = harrell_c(risk, study.observed.time, study.observed.event)
                    row[f"high_{label}"] = (risk > adapted.estimator_.threshold).mean()
                yield row | {"refused_unadapted": is_refused(model, study)}


def depth(data: Path, experiments: list[str], mirna: bool) -> Iterator[dict]:
    """The mean change of held-out risks, in standard deviations, at other sequencing depths."""
    for name in ("aml", "melanoma"):
        cohort = tcga(data / "transcriptomes" / name, mirna)
        fold = next(iter(make_folds(cohort, 5, 1, 0)))
        test, view = cohort[fold.test], cohort.views["mrna"]
        changed = {
            "tripled": view.values * 3,
            "third_rounded": (view.values / 3).round(),
            "third_resampled": RNG.binomial(view.values.astype(int), 1 / 3).astype("float32"),
        }
        for experiment in experiments:
            model = fit(experiment, cohort[~fold.test])
            risk, row = model.predict(test), {"experiment": experiment, "source": name}
            for label, values in changed.items():
                mrna = replace(test.views["mrna"], values=values)
                other = replace(test, views={**test.views, "mrna": mrna})
                row[label] = (model.predict(other) - risk).abs().mean() / risk.std()
            yield row


def refusals(data: Path, experiments: list[str], mirna: bool) -> Iterator[dict]:
    """Count the test folds and single test patients that a model of the other folds refuses.

    Every view and the standard covariates are read, whatever ``mirna`` says.
    """
    for folder in sorted(path.parent for path in data.glob("*/*/survival.csv")):
        covariates = "standard" if (folder / "clinical.csv").exists() else ()
        cohort = load(path=folder, covariates=covariates, complete=False)
        for experiment in experiments:
            folds, patients = [], []
            for fold in make_folds(cohort, 5, 1, 0):
                train, test = cohort[~fold.test], cohort[fold.test]
                for part in (train, train[RNG.permutation(len(train))[:FEW]]):
                    model = fit(experiment, part)
                    folds.append(is_refused(model, test))
                    patients += [is_refused(model, test[np.array([i])]) for i in range(len(test))]
            row = {"experiment": experiment, "source": folder.parent.name, "study": folder.name}
            counts = {"folds": len(folds), "folds_refused": sum(folds), "patients": len(patients)}
            yield row | counts | {"patients_refused": sum(patients)}


def is_refused(model: SurvivalModel, patients: Cohort) -> bool:
    try:
        check_compatible(model.estimator_.preprocessor, patients)
    except UserError:
        return True
    return False


def main() -> None:
    trials = {trial.__name__: trial for trial in (outside, depth, refusals)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("trial", choices=list(trials))
    parser.add_argument("experiments", nargs="*", default=["ridge"])
    parser.add_argument("--mirna", action="store_true", help="train on miRNA as well as mRNA")
    args = parser.parse_args()
    table = pd.DataFrame(trials[args.trial](args.data.resolve(), args.experiments, args.mirna))
    print(table.round(3).to_string(index=False))
    print(table.groupby(["experiment", "source"]).mean(numeric_only=True).round(3).to_string())


if __name__ == "__main__":
    main()
