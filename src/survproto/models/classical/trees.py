"""Fitted decision trees as plain arrays, which can be saved without pickle."""

from collections.abc import Sequence
from typing import Any

import numpy as np

Nodes = dict[str, np.ndarray]


def flatten(trees: Sequence[Any], x: np.ndarray, columns: np.ndarray) -> Nodes:
    """Put all nodes of scikit-learn or scikit-survival trees into one table.

    Args:
        trees: The fitted trees.
        x: The float32 rows that they were fitted on. Each leaf holds at least one of them.
        columns: For each column of ``x``, its position in the input that will be scored.

    Returns:
        Each tree's ``root``, and each node's ``feature``, ``value`` and two ``children``. The value
        is a split's threshold or a leaf's prediction. A leaf is its own child.
    """
    features, values, children, roots, n_nodes = [], [], [], [], 0
    for estimator in trees:
        tree, value = estimator.tree_, estimator.tree_.threshold.copy()
        leaves, members = np.unique(tree.apply(x), return_index=True)
        value[leaves] = estimator.predict(x[members], check_input=False)
        below = np.c_[tree.children_left, tree.children_right]
        below[leaves] = leaves[:, None]
        roots.append(n_nodes)
        features.append(columns[tree.feature.clip(0)])
        values.append(value)
        children.append(below + n_nodes)
        n_nodes += tree.node_count
    return {
        "root": np.array(roots),
        "feature": np.concatenate(features),
        "value": np.concatenate(values),
        "children": np.concatenate(children),
    }


def route(nodes: Nodes, x: np.ndarray) -> np.ndarray:
    """The mean, over the trees, of the leaf that each row of ``x`` falls into."""
    x = x.astype(np.float32)  # The thresholds were chosen at this precision.
    at = np.tile(nodes["root"], (len(x), 1))
    while True:
        right = np.take_along_axis(x, nodes["feature"][at], axis=1) > nodes["value"][at]
        below = nodes["children"][at, right.astype(int)]
        if not (below > at).any():  # Children follow their parents, so this always ends.
            return nodes["value"][at].mean(axis=1)
        at = np.maximum(at, below)
