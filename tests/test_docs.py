"""The manual's examples, run as they stand."""

import re
from pathlib import Path

import pytest

from survproto import SurvivalModel, load_dataset
from survproto.errors import UserError

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)


def test_python_api(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks("api.md", "python")), names)
    assert names["results"].metrics.loc["c_index", "mean"] > 0.55
    assert names["loaded"].predict(names["X_new"]).equals(names["risk"])


@pytest.mark.parametrize(
    ("experiment", "overrides", "own_code"),
    [
        ("pclsurv_decorrelated", [], True),
        ("pclsurv", ["model/fusion=weighted_mean"], True),
        ("deepsurv", ["model/encoder=gene_sets"], True),
        ("extra_trees", [], False),
        ("pclsurv_stopped", [], False),
    ],
)
def test_writing_a_plugin(experiment, overrides, own_code, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    for block in blocks("plugins.md", "python") + blocks("plugins.md", "yaml"):
        path = tmp_path / re.search("# file: (.*)", block)[1]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(block)
    model = SurvivalModel(experiment, [*overrides, "model.calibration_folds=0"], "my_conf")
    model.fit(load_dataset("simulated")).save("model")
    if own_code:
        with pytest.raises(UserError, match="allow"):
            SurvivalModel.load("model")
    new = load_dataset("simulated", ["dataset.seed=1"])
    assert SurvivalModel.load("model", ["my_lab"] * own_code).score(new) == model.score(new) > 0.55


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert not [link for link in links if not (page.parent / link).exists()]
