"""Splitting a batch's patients inside a model."""

import torch
from torch import Tensor


def deal_by_event(event: Tensor, n_folds: int) -> Tensor:
    """A random fold number per patient, with the events spread evenly."""
    order = torch.randperm(len(event), device=event.device)
    return order[event[order].argsort(stable=True)].argsort() % n_folds
