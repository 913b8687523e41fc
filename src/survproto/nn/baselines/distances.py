"""Distances between two sets of patients."""

from torch import Tensor


def squared_distances(x: Tensor, y: Tensor) -> Tensor:
    """``(len(x), len(y))`` squared Euclidean distances, with a gradient that is finite at 0."""
    return x.square().sum(1, keepdim=True) + y.square().sum(1) - 2 * x @ y.T
