"""A random survival forest, grown by scikit-survival and kept as plain arrays."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from survproto.errors import UserError
from survproto.models.estimator import Estimator
from survproto.nn.records import Batch


@dataclass(kw_only=True, eq=False)
class SurvivalForest(Estimator):
    """Log-rank trees on bootstrap samples, each split the best of √p random columns.

    The risk is the ensemble's cumulative hazard, summed over the time bins. Each covariate enters
    the draw √p times, so that it is a candidate at most splits however many omics there are.

    Attributes:
        n_trees: How many to grow.
        min_leaf: The fewest patients in a leaf; at most a quarter of the training patients.
        n_bins: Times are coarsened to bins with equal shares of the events, since the cost of a
            split grows with the number of distinct times.
    """

    n_trees: int = 200
    min_leaf: int = 15
    n_bins: int = 32

    differentiable: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("n_trees", "min_leaf", "n_bins"):
            if not (isinstance(value := getattr(self, name), int) and value > 0):
                raise UserError(f"model.{name} is a positive whole number, not {value!r}.")

    def learn(self, train: Batch, validation: Batch | None) -> None:
        from sksurv.ensemble import RandomSurvivalForest
        from sksurv.util import Surv

        if train.stratum.any():
            raise UserError("SurvivalForest takes neither strata nor auxiliary cohorts.")
        x, time, event = train.joined().float().numpy(), train.time.numpy(), train.event.numpy()
        n_omics = x.shape[1] - train.covariates.shape[1]
        n_candidates = math.isqrt(n_omics)
        columns = np.r_[:n_omics, np.arange(n_omics, x.shape[1]).repeat(n_candidates)]
        starts = np.quantile(time[event], np.arange(self.n_bins) / self.n_bins)
        forest = RandomSurvivalForest(
            self.n_trees,
            min_samples_leaf=min(self.min_leaf, len(train) // 4),
            max_features=n_candidates,
            low_memory=True,  # one risk per node, instead of two curves
            random_state=int(torch.randint(2**31, ())),
        )
        forest.fit(x[:, columns], Surv.from_arrays(event, starts.searchsorted(time, "right")))
        self.nodes = flatten(forest, columns)

    def risk(self, patients: Batch) -> Tensor:
        return torch.from_numpy(route(self.nodes, patients.joined().numpy())).to(
            patients.covariates
        )

    def weights(self) -> dict[str, Any]:
        return self.nodes

    def restore_weights(self, weights: dict[str, Any]) -> None:
        self.nodes = weights


def flatten(forest: Any, columns: np.ndarray) -> dict[str, np.ndarray]:
    """All trees' nodes in one table, for a forest that was fitted on these columns of the input.

    Returns:
        Each tree's ``root``, and each node's ``feature``, ``value`` and two ``children``. The value
        is a split's threshold or a leaf's risk. A leaf is its own child.
    """
    trees = [estimator.tree_ for estimator in forest.estimators_]
    sizes = np.array([tree.node_count for tree in trees])
    roots = sizes.cumsum() - sizes
    children = np.concatenate([np.c_[t.children_left, t.children_right] for t in trees])
    leaf = children[:, 0] < 0
    children += roots.repeat(sizes)[:, None]
    children[leaf] = np.flatnonzero(leaf)[:, None]
    risks = np.concatenate([tree.value[:, 0, 0] for tree in trees])
    return {
        "root": roots,
        "feature": columns[np.concatenate([tree.feature for tree in trees]).clip(0)],
        "value": np.where(leaf, risks, np.concatenate([tree.threshold for tree in trees])),
        "children": children,
    }


def route(nodes: dict[str, np.ndarray], x: np.ndarray) -> np.ndarray:
    """The mean risk of the leaves that each row of ``x`` reaches."""
    x = x.astype(np.float32)  # the precision at which the thresholds were chosen
    at = np.tile(nodes["root"], (len(x), 1))
    while True:
        right = np.take_along_axis(x, nodes["feature"][at], axis=1) > nodes["value"][at]
        below = nodes["children"][at, right.astype(int)]
        if not (below > at).any():  # children follow their parents, so this always ends
            return nodes["value"][at].mean(axis=1)
        at = np.maximum(at, below)
