"""Small run folders, written straight from a known hazard."""

import hashlib
import zlib

import numpy as np
import pandas as pd
import pytest
import yaml

from survproto.concordance import harrell_c
from survproto.storage import write_csv, write_json, write_text


def patients(n, cohort="toy"):
    """Patients whose log hazard is ``truth`` plus a little for age, with exact probabilities."""
    rng = np.random.default_rng(zlib.crc32(cohort.encode()))
    truth, age = rng.normal(size=n), rng.normal(60, 10, n).round()
    rate = np.exp(truth + (age - 60) / 40) / 1000
    death, lost = rng.exponential(1 / rate), rng.uniform(100, 4000, n)
    return pd.DataFrame(
        {
            "patient": [f"P{i:05}" for i in range(n)],
            "time": np.ceil(np.minimum(death, lost)),
            "event": (death < lost).astype(int),
            "truth": truth,
            "age": age,
            "sex": rng.choice(["female", "male"], n, p=[0.6, 0.4]),
            "drug": rng.choice(["YES", "NO", "?"], n, p=[0.5, 0.4, 0.1]),
            **{f"survival_{y}y": np.exp(-rate * y * 365.25) for y in (1, 3, 5)},
        }
    )


def write_run(
    path,
    *,
    name="ridge",
    dataset="toy",
    protocol="heldout",
    simulated=False,
    n=120,
    noise=0.5,
    folds=3,
    repeats=1,
    split=0,
    seed=0,
    inner=None,
    config=None,
    edit=None,
    network=False,
    account=(),
):
    """Write a run whose risk is the truth plus ``noise``. ``edit`` may change the predictions."""
    people = patients(n, dataset)
    rng = np.random.default_rng(zlib.crc32(f"{name}{seed}{config}".encode()))
    table = pd.concat(
        people.assign(
            repeat=repeat,
            fold=np.random.default_rng([split, repeat]).permutation(n) % folds,
            risk=people["truth"] + noise * rng.normal(size=n),
            clinical_risk=people["age"],
        )
        for repeat in range(repeats)
    ).reset_index(drop=True)
    table["risk_group"] = np.where(table["risk"] > 0, "high", "low")
    table["risk"] += 100 * table["fold"]  # pooling folds would ruin any score
    table = (edit or (lambda same: same))(table).drop(columns=["truth", "age", "sex", "drug"])
    scored = table[table["validated"]] if "validated" in table else table
    records, scores = [], []
    for (repeat, fold), rows in scored.groupby(["repeat", "fold"]):
        columns = (rows[column].to_numpy() for column in ("risk", "time", "event"))
        score = harrell_c(*columns, np.ones((1, len(rows))))[0]
        scores.append(None if np.isnan(score) else score)
        record = {"repeat": int(repeat), "fold": int(fold), "n_test": len(rows)}
        record |= {"n_train": n - len(rows), "undefined": {}}
        records.append(record | ({} if inner is None else {"inner_c_index": inner[fold]}))
    layout = scored[["patient", "repeat", "fold", "time", "event"]].to_csv()
    results = {
        "format": 1,
        "experiment": name,
        "dataset": dataset,
        "protocol": protocol,
        "simulated": simulated,
        "optimistic": protocol == "paper",
        "metrics": {"c_index": {"folds": scores}},
        "folds": records,
        "fingerprint": {"folds": hashlib.sha256(layout.encode()).hexdigest()},
    }
    settings = {"name": name, "protocol": protocol, "seed": seed, "dataset": {"name": dataset}}
    write_text(yaml.safe_dump(settings | (config or {})), path / "config.yaml")
    write_csv(table, path / "predictions.csv")
    write_csv(people[["patient", "age", "sex", "drug"]], path / "annotations.csv")
    facts = [("<script>", "features", "4")] * network + list(account)
    if facts:
        write_csv(pd.DataFrame(facts, columns=["subject", "fact", "value"]), path / "account.csv")
    if network:
        _write_network_tables(path, scored[scored["repeat"] == 0], rng)
    write_json(results, path / "metrics.json")
    return path


def _write_network_tables(path, first, rng):
    features = {"=1+1": 4, "<script>": 3, r"$\x$": 2, "基因": 1}
    attributions = [
        (0, fold, "mrna", feature, weight * 10.0**fold, 0.5)
        for fold in first["fold"].unique()
        for feature, weight in features.items()
    ]
    columns = ["repeat", "fold", "view", "feature", "importance", "direction"]
    write_csv(
        pd.DataFrame(attributions, columns=columns).assign(view_importance=1.0),
        path / "attributions.csv",
    )
    history = pd.DataFrame({"repeat": 0, "fold": 0, "epoch": range(5), "loss/total": rng.random(5)})
    write_csv(history, path / "history.csv")


@pytest.fixture(scope="session")
def make_patients():
    return patients


@pytest.fixture(scope="session")
def make_run():
    return write_run
