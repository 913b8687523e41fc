"""Splitting the training patients into folds inside a model."""

import torch
from torch import Tensor


def folds_by_event(event: Tensor, n_folds: int) -> Tensor:
    """Give each patient a random fold number, with the events spread evenly over the folds."""
    order = torch.randperm(len(event), device=event.device)
    return order[event[order].argsort(stable=True)].argsort() % n_folds
