"""Building a prior from several cohorts: what the ``pretrain`` command does."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survproto.config import build
from survproto.data.cohort import Cohort, View
from survproto.data.pooling import pool
from survproto.data.sources import load
from survproto.errors import UserError
from survproto.models.neural import NeuralEstimator, choose_device
from survproto.priors import prior as priors
from survproto.priors.networks import pretrained_state
from survproto.priors.summaries import CancerSummary, normal_scores, widest_sources
from survproto.signatures import check_type
from survproto.workflows import Config

Sources = list[list[Cohort]]  # for each data set of a cancer, a cohort for each endpoint


def pretrain(config: Config, folder: Path, say: Callable[[str], None] = print) -> Path:
    """Summarise each cancer, train a network if an experiment is named, and save the prior."""
    if (path := folder / priors.FILE).exists():
        raise UserError(f"{path} already exists. Remove it, or choose another hydra.run.dir.")
    check_type(list[dict], config["further_endpoints"], "further_endpoints")
    model = build({**config["model"], "prior": None}) if config["name"] else None
    if model and not isinstance(model, NeuralEstimator):
        raise UserError(f"{config['name']} is no network. Pretrain without +experiment for it.")
    device = choose_device(config["device"])
    cancers, scores = {}, []
    for name, places in _by_cancer(config["cohorts"]).items():
        sources = [_endpoints(place, config) for place in places]
        cancers[name] = CancerSummary.of(sources, device)
        say(
            f"{name}: "
            + ", ".join(f"{len(v.keys):,} {k} features" for k, v in cancers[name].views.items())
        )
        if model:
            scores.append(_as_normal_scores(name, sources))
    network = _train(model, scores) if model else {}
    priors.Prior(cancers, network).save(path)
    return path


def _by_cancer(cohorts: str | Sequence[str]) -> dict[str, list[str]]:
    """The data sets of each cancer, which a folder's name gives. A folder of folders is opened."""
    places = defaultdict(list)
    for place in [cohorts] if isinstance(cohorts, str) else map(str, cohorts):
        path = Path(place).expanduser()
        inner = sorted(p for p in path.glob("*") if not p.name.startswith("."))
        members = inner if inner and all(p.is_dir() for p in inner) else [path]
        for member in members:
            places[member.resolve().name.casefold()].append(str(member))
    if not places:
        raise UserError("Name the cohorts to learn from: 'cohorts=[FOLDER,FOLDER]'")
    return dict(sorted(places.items()))


def _endpoints(place: str, config: Config) -> list[Cohort]:
    """A data set under its main endpoint, and under each further one."""
    dataset = {
        key: value for key, value in config["dataset"].items() if key not in ("_target_", "cancer")
    }
    dataset |= {"path": place} if Path(place).exists() else {"name": place}
    first = load(**dataset, optional_views=True)
    # These are read as for scoring, since a cancer may have no outcome of that endpoint at all.
    dataset |= {"scoring": True, "features": {k: list(v.features) for k, v in first.views.items()}}
    further = (load(**dataset | endpoint) for endpoint in config["further_endpoints"])
    known = (cohort[np.isfinite(cohort.observed.time)] for cohort in further)
    return [first, *filter(len, known)]


def _as_normal_scores(name: str, sources: Sources) -> Cohort:
    """One cohort of a cancer, in which each view is scaled on its own and named by keys."""
    cohort, views = max((endpoints[0] for endpoints in sources), key=len), {}
    for view, (source, *_) in widest_sources(sources).items():
        keys, x = normal_scores(source.views[view])
        rows = source.patients.get_indexer(cohort.patients)
        rows = np.where((rows >= 0) & source.views[view].present[rows], rows, -1)
        views[view] = View(keys, x.numpy(), rows)
    cohort = replace(cohort, name=name, views=views, covariates=cohort.covariates[[]])
    return cohort[np.any([view.present for view in views.values()], axis=0)]


def _train(model: NeuralEstimator, cohorts: Sequence[Cohort]) -> dict[str, Any]:
    """Train on the features that most cancers have, with risk sets within each cancer."""
    common = {}
    for name in {name for cohort in cohorts for name in cohort.views}:
        views = [cohort.views[name] for cohort in cohorts if name in cohort.views]
        counts = Counter(key for view in views for key in view.features)
        common[name] = pd.Index(sorted(key for key, n in counts.items() if 2 * n > len(views)))
    members = [
        replace(
            cohort, views={name: _on(view, common[name]) for name, view in cohort.views.items()}
        )
        for cohort in cohorts
    ]
    fitted = model.inner_copy("pretraining").fit(pool("prior", members, stratified=True))
    return pretrained_state(fitted.network)


def _on(view: View, features: pd.Index) -> View:
    values = pd.DataFrame(view.values, columns=view.features).reindex(columns=features)
    return View(features, values.to_numpy(np.float32), view.rows)
