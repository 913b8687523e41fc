"""Starting a network from one that was trained on other cancers, with features matched by name."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
import torch

from survproto.data.features import feature_key
from survproto.errors import UserError
from survproto.nn import Layout, Network


def pretrained_state(network: Network) -> dict[str, Any]:
    """What a prior keeps of a network: its features and weights, and none of its buffers."""
    layout = network.layout
    return {
        "features": dict(zip(layout.views, map(list, layout.features), strict=True)),
        "weights": {name: p.detach().numpy() for name, p in network.named_parameters()},
    }


@torch.no_grad()
def start_from(
    network: Network, stored: Mapping[str, Any], build: Callable[[Layout], Network]
) -> int:
    """Copy the stored weights into a new network. Features that it never saw keep their own.

    Args:
        network: The network to change.
        stored: A ``pretrained_state``.
        build: Builds that kind of network for any layout.

    Returns:
        The number of features that were matched.
    """
    layout = network.layout
    if list(layout.views) != list(stored["features"]):
        raise UserError(
            f"The prior's network reads {', '.join(stored['features'])}, and this model reads "
            f"{', '.join(layout.views)}. Give both runs the same dataset.views."
        )
    sources = [
        torch.tensor(pd.Index(known).get_indexer(pd.Index(map(feature_key, features))))
        for known, features in zip(stored["features"].values(), layout.features, strict=True)
    ]
    axes = _feature_axes(network, build)
    for name, parameter in network.named_parameters():
        if parameter is getattr(network.head, "clinical", None):
            continue
        weights = torch.tensor(stored["weights"].get(name, []))
        target: torch.Tensor = parameter
        if name in axes and weights.ndim == parameter.ndim:
            axis, rows = axes[name][0], sources[axes[name][1]]
            weights, target = weights.movedim(axis, 0)[rows], parameter.movedim(axis, 0)
        if weights.shape != target.shape:
            raise UserError(
                f"The prior's network has no weights that fit {name}. Pretrain with the same "
                "experiment and model settings, or without an experiment for no network."
            )
        known = rows >= 0 if name in axes else ...
        target[known] = weights[known]
    return sum(int((rows >= 0).sum()) for rows in sources)


def _feature_axes(
    network: Network, build: Callable[[Layout], Network]
) -> dict[str, tuple[int, int]]:
    """For each weight that has an axis of features, that axis and its view.

    It is the axis that grows when the view gets one more feature.
    """
    layout, found = network.layout, {}
    for view in range(layout.n_views):
        features = tuple(
            (*names, "") if v == view else names for v, names in enumerate(layout.features)
        )
        with torch.random.fork_rng(devices=[]):
            wider = build(replace(layout, n_features=tuple(map(len, features)), features=features))
        for (name, old), new in zip(network.named_parameters(), wider.parameters(), strict=True):
            for axis in range(old.ndim):
                if old.shape[axis] == layout.n_features[view] != new.shape[axis]:
                    found[name] = axis, view
    return found
