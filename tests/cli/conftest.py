import subprocess
import sys
from types import SimpleNamespace

import pytest
from helpers import cohort, write_folder

from survproto.cli.main import main

QUICK = ["cv.folds=2", "trainer.max_epochs=2", "wandb.mode=disabled", "report=false", "workers=1"]


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """The command line in this process and an empty folder, with brief training by default."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*arguments):
        training = any(a.startswith("+experiment") for a in arguments)
        given = {a.split("=")[0] for a in arguments}
        quick = [a for a in QUICK if training and a.split("=")[0] not in given]
        monkeypatch.setattr(sys, "argv", ["survproto", *arguments, *quick])
        try:
            main()
            error = None
        except SystemExit as stop:
            error = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(error=error, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """One whole run with default settings, in a process of its own."""
    root = tmp_path_factory.mktemp("finished")
    write_folder(cohort(100, missing=0.1), root / "patients")
    arguments = ["+experiment=pclsurv", "dataset=folder", "dataset.path=patients", "cv.folds=2"]
    arguments += ["dataset.covariates=[age,sex]", "dataset.complete=false", "hydra.run.dir=run"]
    command = [sys.executable, "-m", "survproto", *arguments]
    process = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return SimpleNamespace(root=root, run=root / "run", out=process.stdout, err=process.stderr)
