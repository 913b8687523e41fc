"""What each command does with its config and output folder. Each imports only what it needs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from survproto.cli import display
from survproto.config import build
from survproto.runs import schema
from survproto.runs.claiming import claim
from survproto.runs.writing import is_finished
from survproto.storage import read_json

Config = Mapping[str, Any]


def train(config: Config, folder: Path) -> None:
    """Cross-validate an experiment."""
    if is_finished(folder):
        display.say(f"{folder} is already finished.")
    from survproto.data.summary import overview
    from survproto.workflows import Experiment

    experiment = Experiment(config, folder=folder)
    display.say("\n".join(overview(experiment.cohort)))
    with display.progress(f"{config['name']} on {experiment.cohort.name}") as advance:
        summary = experiment.run(advance)
    display.results(summary)
    n_folds = len(summary["folds"]) // config["cv"]["repeats"]
    if n_folds != config["cv"]["folds"] and not config["cv"]["groups"]:
        display.say(
            f"The cohort's folds file set {n_folds} folds; cv.fixed=false would draw new ones."
        )
    if (manifest := folder / schema.MODEL / "model.json").exists():
        for content in read_json(manifest)["per_patient"]:
            display.say(f"The saved model holds {content}.")
    if (signature := folder / schema.table_file("signature")).exists():
        display.say(f"The signature and its formula are in {signature}")
    display.say(f"Results are in {folder}")


def predict(config: Config, folder: Path) -> None:
    """Score new patients with a saved model."""
    from survproto import prediction

    tables, validation = prediction.predict(config, folder)
    display.table(tables["account"])
    if validation:
        display.results(validation.summary)
    display.say(
        f"{len(tables['predictions'])} patients scored: {folder / schema.table_file('predictions')}"
    )
    if "explanations" in tables:
        display.say(
            f"What raises and lowers each risk: {folder / schema.table_file('explanations')}"
        )
    if config["reference"] is not None:
        display.say(f"The adapted model is saved as {folder / schema.MODEL}")


def pretrain(config: Config, folder: Path) -> None:
    """Build a prior from several cohorts."""
    from survproto import pretraining

    display.say(f"Wrote {pretraining.pretrain(config, folder, display.say)}")


def learning_curve(config: Config, folder: Path) -> None:
    """Show what more patients would bring."""
    from survproto import learning

    display.table(learning.learning_curve(config, folder).round(3))
    display.say(f"Wrote {folder / schema.REPORT}")


def inspect(config: Config, folder: Path) -> None:
    """Show what is read from a data set."""
    from survproto.data.summary import describe

    display.table(describe(build(config["dataset"])))


def report(config: Config, folder: Path) -> None:
    """Rebuild a run's report."""
    from survproto.report.page import write_report

    display.say(f"Wrote {write_report(_path(config['run']), config.get('analysis'))}")


def compare(config: Config, folder: Path) -> None:
    """Compare the runs below a folder."""
    from survproto.report.comparison import write_comparison

    runs = _path(config["runs"])
    with claim(folder, {"runs": str(runs.resolve())}):
        display.grid(write_comparison(runs, folder, config["reference"]), n_labels=2)
    display.say(f"Wrote {folder / schema.REPORT}")


def dashboard(config: Config, folder: Path) -> None:
    """Create the W&B dashboards."""
    from survproto.report.dashboard import publish

    for address in publish(config["entity"], config["project"]):
        display.say(address)


def _path(value: Any) -> Path:
    return Path(str(value)).expanduser()
