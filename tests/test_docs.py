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


def test_writing_a_plugin(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for block in blocks("plugins.md", "python") + blocks("plugins.md", "yaml"):
        name, content = block.split("\n", 1)
        path = tmp_path / name.removeprefix("# file: ")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    model = SurvivalModel("pclsurv_decorrelated", ["trainer.max_epochs=2"], tmp_path / "my_conf")
    model.fit(load_dataset("simulated")).save(tmp_path / "model")
    assert (model.estimator_.log.history["loss/decorrelation"] > 0).all()
    with pytest.raises(UserError, match="allow"):
        SurvivalModel.load(tmp_path / "model")
    assert (
        SurvivalModel.load(tmp_path / "model", ["my_lab"]).estimator_.threshold
        == model.estimator_.threshold
    )


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert not [link for link in links if not (page.parent / link).exists()]
