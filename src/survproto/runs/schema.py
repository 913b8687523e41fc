"""The files of a run folder, and the names in them. docs/runs.md describes each."""

FORMAT = 1

CONFIG = "config.yaml"
SUMMARY = "metrics.json"  # It is written last, so it marks a run as finished.
MODEL = "model"
REPORT = "report.html"
FIGURES = "figures"
REPORT_TABLES = "tables"
FINISHED_FOLDS = ".folds"  # An interrupted run goes on from these.
LOGGED_FOLDS = ".logged"  # It has a file for each fold that W&B has received.
FINAL_FIT = ".final"  # It holds the fit on all patients until the folds have ended.
IDENTITY = ".identity.json"
LOCK = ".lock"

TABLES = (
    *("predictions", "curves", "account", "annotations", "attributions", "codes", "history"),
    *("coefficients", "signature", "signature_sizes", "subtypes", "markers", "pathways"),
    "explanations",
)
PREDICTION_COLUMNS = ("patient", "repeat", "fold", "risk", "time", "event")
# Every fold's record has these keys, with null where its model has nothing to say.
FOLD_FACTS = ("epoch", "validation_c_index", "device", "kmeans")
SURVIVAL_COLUMNS = {years: f"survival_{years}y" for years in (1, 3, 5)}

METRICS = {
    "c_index": "C-index",
    "c_index_within": "C-index within cohorts",
    "c_index_within_sites": "C-index within sites",
    "clinical_c_index": "C-index, clinical only",
    "paper_auc": "AUC pooled over 1, 5 and 10 years",
    "uno_c": "Uno's C",
    "td_auc": "Time-dependent AUC",
    "brier": "Integrated Brier score",
    "brier_km": "Integrated Brier score of Kaplan–Meier",
}


def table_file(name: str) -> str:
    """The file that holds one of ``TABLES``."""
    return f"{name}.csv"


def metric_label(name: str) -> str:
    """How terminals, pages and figures name a metric, such as ``c_index/kidney``."""
    metric, _, cohort = name.partition("/")
    label = METRICS.get(metric, metric)
    return f"{label} in {cohort}" if cohort else label


RESULT_FILES = (
    SUMMARY,
    MODEL,
    REPORT,
    FIGURES,
    REPORT_TABLES,
    FINISHED_FOLDS,
    FINAL_FIT,
    *map(table_file, TABLES),
)
