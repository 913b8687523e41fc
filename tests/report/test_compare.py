"""Comparing runs: what is grouped, what is tuned, what is paired, and what is written."""

import numpy as np
import pytest

from survproto.errors import UserError
from survproto.evaluation.comparison import organise
from survproto.evaluation.paired import paired_difference
from survproto.report.comparison import write_comparison
from survproto.runs.reading import Run, find_runs
from survproto.storage import read_csv, write_json

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def entries(root):
    (study,) = organise(find_runs(root)[0])
    return study.entries


def scores(path):
    return Run.load(path).folds["c_index"].to_numpy()


def k(value):
    return {"model": {"prototypes": {"k": value}}}


def test_nested_selection_follows_inner_scores_and_not_test_scores(make_run, tmp_path):
    good = make_run(tmp_path / "a", config=k(2), noise=0.1, inner=[0.7, 0.5, 0.5])
    bad = make_run(tmp_path / "b", config=k(4), noise=50, inner=[0.6, 0.6, 0.6])
    (tuned,) = entries(tmp_path)
    expected = [scores(good)[0], *scores(bad)[1:]]
    assert tuned.method == "ridge (tuned)"
    assert tuned.scores("c_index").tolist() == expected
    assert tuned.concordance.value == pytest.approx(np.mean(expected))


def test_without_all_inner_scores_settings_stand_side_by_side(make_run, tmp_path):
    make_run(tmp_path / "runs/a", config=k(10), inner=[0.7] * 3)
    make_run(tmp_path / "runs/b", config=k(2))
    summary = write_comparison(tmp_path / "runs", tmp_path / "out")
    assert summary["Method"].tolist() == ["ridge (k=2)", "ridge (k=10)"]
    assert "none is the winner" in (tmp_path / "out/report.html").read_text("utf-8")
    assert not (tmp_path / "out/tables/heldout_differences.csv").exists()


def test_seeds_are_averaged_and_never_tuned_over(make_run, tmp_path):
    one = {"workers": 1, "model": {"seed": 0, "prototypes": {"device": "cpu"}}}
    other = {"workers": 4, "model": {"seed": 1, "prototypes": {"device": "cuda"}}}
    first = make_run(tmp_path / "a", seed=0, inner=[0.9] * 3, config=one)
    second = make_run(tmp_path / "b", seed=1, inner=[0.5] * 3, config=other, noise=3)
    (entry,) = entries(tmp_path)
    expected = (scores(first) + scores(second)) / 2
    assert entry.method == "ridge"
    np.testing.assert_allclose(entry.scores("c_index"), expected)
    assert entry.concordance.value == pytest.approx(expected.mean())


def test_other_inputs_make_other_rows(make_run, tmp_path):
    for index, covariates in enumerate([[], ["sex", "age"]]):
        config = {"dataset": {"views": None, "covariates": covariates}}
        make_run(tmp_path / str(index), config=config, inner=[0.6] * 3)
    methods = {entry.method for entry in entries(tmp_path)}
    assert methods == {"ridge (covariates=none)", "ridge (covariates=age+sex)"}


def test_saved_models_validated_on_one_cohort_get_an_interval_and_a_p_value(make_run, tmp_path):
    for model in ("kidney", "pooled"):
        make_run(
            tmp_path / "runs" / model, protocol="external", folds=1, config={"saved_model": model}
        )
    write_comparison(tmp_path / "runs", tmp_path / "out")
    (row,) = read_csv(tmp_path / "out/tables/external_differences.csv").itertuples()
    assert (row.method, row.reference) == (
        "ridge (saved_model=pooled)",
        "ridge (saved_model=kidney)",
    )
    assert row.low < row.difference < row.high
    assert (row.p < 0.05) != (row.low <= 0 <= row.high)
    assert "over folds" not in (tmp_path / "out/report.html").read_text("utf-8")


def test_runs_with_other_plugin_code_are_not_seeds_of_one_method(make_run, tmp_path):
    for seed, code in enumerate(["aaa", "aaa", "bbb"]):
        run = make_run(tmp_path / str(seed), seed=seed)
        write_json({"plugin code": code}, run / ".identity.json")
    first, second = entries(tmp_path)
    assert (first.method, second.method) == ("ridge (plugin code=aaa)", "ridge (plugin code=bbb)")
    expected = (scores(tmp_path / "0") + scores(tmp_path / "1")) / 2
    np.testing.assert_allclose(first.scores("c_index"), expected)
    np.testing.assert_allclose(second.scores("c_index"), scores(tmp_path / "2"))


def test_a_key_is_shortened_only_as_far_as_it_stays_clear(make_run, tmp_path):
    for weight in (0, 1):
        config = {"model": {"cox": {"weight": 1}, "contrast": {"weight": weight}}}
        make_run(tmp_path / str(weight), config=config)
    assert entries(tmp_path)[0].method == "ridge (contrast.weight=0)"


def test_a_swapped_plugin_is_named_by_its_class(make_run, tmp_path):
    make_run(tmp_path / "a", config={"model": {"fusion": {"rank": 5, "_target_": "nn.Bilinear"}}})
    make_run(tmp_path / "b", config={"model": {"fusion": {"heads": 1, "_target_": "nn.Sum"}}})
    methods = [entry.method for entry in entries(tmp_path)]
    assert methods == ["ridge (fusion=Bilinear)", "ridge (fusion=Sum)"]


def test_runs_on_other_folds_are_neither_tuned_over_nor_paired(make_run, tmp_path):
    first = make_run(tmp_path / "runs/a", name="pclsurv", config=k(2), inner=[0.6] * 3)
    other = make_run(tmp_path / "runs/b", name="pclsurv", config=k(4), inner=[0.7] * 3, split=1)
    make_run(tmp_path / "runs/c", name="ridge", split=2)
    summary = write_comparison(tmp_path / "runs", tmp_path / "out")
    assert summary["Method"].tolist() == ["pclsurv", "ridge"]
    assert len(summary.filter(like="toy (folds").columns) == 3
    assert "ridge is not paired with pclsurv" in (tmp_path / "out/report.html").read_text("utf-8")
    with pytest.raises(UserError, match="cannot be paired"):
        paired_difference([(first, other)])


def test_patients_are_paired_however_their_ids_are_spelled(make_run, tmp_path):
    first, second = make_run(tmp_path / "a"), make_run(tmp_path / "b")
    table = second / "predictions.csv"
    table.write_text(table.read_text().replace("P00", "p00"))
    assert not paired_difference([(first, second)]).any(axis=None)


@pytest.fixture(scope="module")
def study(make_run, tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    noises = {"pclsurv": 0.3, "pclsurv_no_prototypes": 0.8, "en_cox": 5, r"=1+1 <script> $\x$": 1}
    for dataset in ("one", "two"):
        for index, (name, noise) in enumerate(noises.items()):
            make_run(root / f"runs/{dataset}/{index}", name=name, dataset=dataset, noise=noise)
    make_run(root / "runs/paper", name="pclsurv", dataset="one", protocol="paper", noise=0)
    make_run(root / "runs/twin", name="en_cox", dataset="one", noise=5)
    (make_run(root / "runs/killed") / "metrics.json").unlink()
    (make_run(root / "runs/broken") / "metrics.json").write_text("{")
    make_run(root / "runs/paper/.hydra")
    return root, write_comparison(root / "runs", root / "out")


def test_the_table_has_methods_by_data_sets_and_keeps_protocols_apart(study):
    root, summary = study
    expected = scores(root / "runs/two/0")
    assert summary.columns.tolist() == ["Protocol", "Method", "one", "two", "Mean"]
    assert summary["two"][0] == f"{expected.mean():.3f} ± {expected.std(ddof=1):.3f}"
    assert summary["Protocol"].tolist() == ["Held out"] * 4 + ["Papers' protocol (optimistic)"]
    assert len(read_csv(root / "out/tables/heldout_c_index.csv")) == 8
    assert "Optimistic" in (root / "out/tables/paper_optimistic_c_index.tex").read_text()
    assert "OPTIMISTIC" in (root / "out/figures/paper_optimistic_risk_groups_1.svg").read_text()


def test_folders_that_are_left_out_are_listed(study):
    reasons = read_csv(study[0] / "out/tables/left_out.csv").set_index("folder")["reason"]
    assert set(reasons.index) == {"killed", "broken", "twin"}
    assert "unfinished" in reasons["killed"]


def test_ablations_are_paired_with_their_parent(study):
    table = read_csv(study[0] / "out/tables/heldout_ablations.csv")
    assert set(table["method"] + "/" + table["reference"]) == {"pclsurv_no_prototypes/pclsurv"}
    assert table["cohort"].tolist() == ["one", "two", "Mean"]


def test_differences_are_paired_and_corrected_by_holm(study):
    root, _ = study
    table = read_csv(root / "out/tables/heldout_differences.csv")
    single = table.query("n_cohorts == 1").sort_values("p")
    holm = np.maximum.accumulate(single["p"] * [4, 3, 2, 1]).clip(upper=1)
    np.testing.assert_allclose(single["p_holm"], holm)
    pairs = [(root / f"runs/{name}/2", root / f"runs/{name}/0") for name in ("one", "two")]
    expected = [(scores(first) - scores(second)).mean() for first, second in pairs]
    direct = paired_difference(pairs)
    np.testing.assert_allclose(direct["estimate"], [*expected, np.mean(expected)])
    np.testing.assert_allclose(
        table.query("method == 'en_cox'")[["difference", "low", "high"]], direct
    )
    assert direct["high"]["Mean"] < 0
    assert (table["p"] < 0.05).equals((table["low"] > 0) | (table["high"] < 0))
    assert "is not paired" not in (root / "out/report.html").read_text("utf-8")


def test_awkward_names_stay_text(study):
    out = study[0] / "out"
    assert "<script>" not in (out / "report.html").read_text("utf-8")
    assert "\n'=1+1" in (out / "tables/heldout_c_index.csv").read_text()
    latex = (out / "tables/heldout_c_index.tex").read_text()
    assert r"=1+1 \textless{}script\textgreater{} \$\textbackslash{}x\$ & 0." in latex
    assert r"pclsurv\_no\_prototypes" in latex


def test_a_comparison_names_no_patient(study):
    files = [path for path in (study[0] / "out").rglob("*") if path.is_file()]
    assert [path for path in files if b"P000" in path.read_bytes()] == []


def test_bad_requests_are_refused(study, tmp_path):
    runs = study[0] / "runs"
    with pytest.raises(UserError, match="not a folder"):
        write_comparison(tmp_path / "absent", tmp_path)
    with pytest.raises(UserError, match=r"(?s)no finished run.*unfinished"):
        write_comparison(runs / "killed", tmp_path)
    with pytest.raises(UserError, match="holds a run"):
        write_comparison(runs, runs / "paper")
    with pytest.raises(UserError, match="No run is named"):
        write_comparison(runs, tmp_path, reference="rsf")
