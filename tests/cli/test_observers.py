"""Lightning's callbacks and loggers, and Weights & Biases."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import wandb
from lightning.pytorch import Callback

from survproto import SurvivalModel
from survproto.storage import read_csv, read_json

RUN = ["+experiment=pclsurv", "model.calibration_folds=0", "hydra.run.dir=run"]
LIGHTNING = "_target_=lightning.pytorch"


class Witness(Callback):
    def __init__(self, events):
        self.events = events

    def on_train_epoch_end(self, trainer, module):
        self.events.append(("epoch", trainer.callback_metrics["loss/cox"].item()))


@pytest.fixture
def events(monkeypatch):
    """What a callback sees and what a stand-in for W&B receives, in order."""
    seen = []

    def init(name, **_):
        seen.append(("init", name))
        return SimpleNamespace(
            log=lambda row, step: seen.append(("log", row)),
            finish=lambda code: seen.append(("finish", code)),
        )

    monkeypatch.setattr(wandb, "init", init)
    monkeypatch.setattr(wandb, "login", lambda **_: True)
    monkeypatch.setattr("helpers.witness", lambda: Witness(seen), raising=False)
    return seen


def of_kind(events, kind):
    return [value for name, value in events if name == kind]


def test_callbacks_and_loggers_see_each_loss_term_and_change_no_score(cli, events):
    observers = [
        "+trainer.callbacks.witness._target_=helpers.witness",
        f"+trainer.callbacks.rate.{LIGHTNING}.callbacks.LearningRateMonitor",
        f"+trainer.callbacks.last.{LIGHTNING}.callbacks.ModelCheckpoint",
        f"+trainer.loggers.csv.{LIGHTNING}.loggers.CSVLogger",
        "+trainer.loggers.csv.save_dir=logs",
    ]
    assert not cli(*RUN, *observers).error
    history = read_csv(Path("run/history.csv"))
    np.testing.assert_allclose(of_kind(events, "epoch")[2:], history["loss/cox"], rtol=1e-6)
    logged = pd.read_csv("logs/lightning_logs/repeat-0-fold-1/metrics.csv")
    np.testing.assert_allclose(logged["loss/prototypes"].dropna(), history["loss/prototypes"][2:])
    assert len(list(Path("logs").rglob("*.ckpt"))) == 3
    assert SurvivalModel.load("run/model").experiment == "pclsurv"

    assert not cli(*RUN[:-1], "hydra.run.dir=plain").error
    assert Path("plain/predictions.csv").read_bytes() == Path("run/predictions.csv").read_bytes()


def test_early_stopping_ends_each_fit_on_its_own(cli):
    stopping = {"monitor": "validation/c_index", "mode": "max", "patience": 2, "min_delta": 1}
    overrides = [f"+trainer.callbacks.stop.{key}={value}" for key, value in stopping.items()]
    overrides.append(f"+trainer.callbacks.stop.{LIGHTNING}.callbacks.EarlyStopping")
    assert "trainer.stopping=split" in cli(*RUN, *overrides).error
    assert not cli(*RUN, *overrides, "trainer.stopping=split", "trainer.max_epochs=9").error
    assert read_csv(Path("run/history.csv")).epoch.tolist() == [1, 2, 3] * 2


def test_online_curves_arrive_while_the_fold_trains(cli, events):
    witness = "+trainer.callbacks.witness._target_=helpers.witness"
    assert not cli(*RUN, witness, "wandb.mode=online", "save_model=false").error
    assert [kind for kind, _ in events] == ["init", *["log", "epoch"] * 2, "log", "finish"] * 2
    folds = read_json(Path("run/metrics.json"))["metrics"]["c_index"]["folds"]
    assert [row["test/c_index"] for row in of_kind(events, "log")[2::3]] == folds


def test_a_failed_login_shows_before_training(cli, events, monkeypatch):
    def refuse(**_):
        raise wandb.errors.AuthenticationError("the key is wrong")

    monkeypatch.setattr(wandb, "login", refuse)
    error = cli(*RUN, "wandb.mode=online").error
    assert "the key is wrong" in error and "wandb login" in error
    assert not Path("run").exists()


def test_a_rerun_logs_the_folds_that_were_missed_and_no_other(cli, events, monkeypatch):
    init = wandb.init

    def fail_on_the_second(name, **settings):
        if name.endswith("fold 1"):
            raise wandb.errors.CommError("no connection")
        return init(name, **settings)

    with monkeypatch.context() as patch:
        patch.setattr(wandb, "init", fail_on_the_second)
        assert "no connection" in cli(*RUN, "wandb.mode=offline").error
    for _ in range(2):
        assert not cli(*RUN, "wandb.mode=offline").error
    assert of_kind(events, "init") == ["repeat 0 fold 0", "repeat 0 fold 1"]
    losses = [row["loss/cox"] for row in of_kind(events, "log") if "epoch" in row]
    np.testing.assert_allclose(losses, read_csv(Path("run/history.csv"))["loss/cox"])
