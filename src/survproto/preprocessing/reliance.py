"""How much of a model's score can be reproduced when some of a view's features are missing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from survproto.nn.records import Batch

MAX_PATIENTS = 256


@dataclass(frozen=True)
class Reliance:
    """Two numbers per feature, from which that share follows without any stored profile.

    The view's score is taken as linear, ``s = Σ wⱼxⱼ``, with variance 1. Each term is a multiple of
    ``s`` plus a remainder, and the remainders sum to 0. The known features then give ``f·s + e``,
    where ``f`` is their summed ``share``. The variance of ``e`` is about ``ab / (a + b)``, where
    ``a`` and ``b`` are the summed ``noise`` of the known and of the missing features. That is exact
    for independent features, and right on average for correlated ones that go missing at random.

    Attributes:
        share: The covariance of each term with the score. The shares sum to 1.
        noise: The variance of each term's remainder.
        compensate: Whether known features may be scaled up to stand in for missing ones.
    """

    share: np.ndarray
    noise: np.ndarray
    compensate: bool

    @classmethod
    def fit(cls, features: np.ndarray, weights: np.ndarray, compensate: bool) -> Self:
        """Summarise the score ``features @ weights`` of some training patients."""
        terms = (features - features.mean(axis=0)) * weights
        score = terms.sum(axis=1)
        if not (variance := score.var()) > 0:  # The model ignores this view, and so misses nothing.
            return cls(0 * weights, 0 * weights, compensate=False)
        share = score @ terms / len(score) / variance
        return cls(share, (terms.var(axis=0) / variance - share**2).clip(0), compensate)

    def reproduced(self, known: np.ndarray) -> np.ndarray:
        """For each row of a mask of features, the share of the score's variance they explain."""
        signal = self._signal(known)
        return signal * self._slope(known, signal)

    def gain(self, known: np.ndarray) -> np.ndarray:
        """For each row, the factor that makes the known features' score predict the whole best.

        Without it, a patient with half the genes would get about half the score, and so a survival
        curve that is too near the average.
        """
        return self._slope(known, self._signal(known)) if self.compensate else np.ones(len(known))

    def _signal(self, known: np.ndarray) -> np.ndarray:
        return (1 - ~known @ self.share).clip(0)

    def _slope(self, known: np.ndarray, signal: np.ndarray) -> np.ndarray:
        kept, lost = known @ self.noise, ~known @ self.noise
        kept_share = (kept + 1e-12) / (kept + lost + 1e-12)
        slope = signal / (signal**2 + kept_share * lost).clip(1e-12)
        # Known features that carry less than their share of the score lack a signal that the
        # missing ones had. They get no more credit than a random choice of as many would.
        return np.minimum(slope, 1 / kept_share)


def fit_reliances(
    patients: Batch, risk: Callable[[Batch], Tensor], differentiable: bool
) -> list[Reliance]:
    """One summary per view. The weights are the mean gradient of the risk.

    A model without gradients, such as a forest, is described by each feature's covariance with the
    risk instead, and its inputs are never scaled up.
    """
    patients = patients[torch.arange(0, len(patients), 1 + len(patients) // MAX_PATIENTS)]
    patients = patients.to("cpu", torch.float32)
    views = tuple(x.detach().requires_grad_(differentiable) for x in patients.views)
    with torch.set_grad_enabled(differentiable):
        risks = risk(replace(patients, views=views))
        if compensate := risks.requires_grad:
            gradients = torch.autograd.grad(risks.sum(), views, materialize_grads=True)
            weights = [gradient.mean(dim=0) for gradient in gradients]
        else:
            weights = [(risks - risks.mean()).float() @ x.detach() for x in views]
    return [
        Reliance.fit(x.detach().double().numpy(), w.double().numpy(), compensate)
        for x, w in zip(views, weights, strict=True)
    ]
