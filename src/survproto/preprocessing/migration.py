"""Reading the fitted preprocessing of models that were saved in format 1."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from survproto.data.scales import TRANSFORMS
from survproto.preprocessing.normalisation import Normaliser

ASSUMED_PATIENTS = 60  # Format 1 has no count, and a small one makes the checks lenient.


def migrated(state: Mapping[str, Any]) -> Mapping[str, Any]:
    """A preprocessor's state in today's form. It gives the scores that it gave when saved."""
    if "reach" not in state["covariates"]:
        return state
    covariates = dict(state["covariates"])
    covariates["max_distance"] = covariates.pop("reach")
    scalers = {name: _scaler(**scaler) for name, scaler in state["scalers"].items()}
    return {"scalers": scalers, "covariates": covariates}


def _scaler(
    features: list[str],
    scale: str,
    quantiles: np.ndarray,
    mean: np.ndarray,
    sd: np.ndarray,
    profile: np.ndarray,
) -> dict[str, Any]:
    ranks, quantiles = scale == "rank", quantiles.astype(float)
    knots, scores = _steps(quantiles) if ranks else [TRANSFORMS[scale](quantiles)] * 2
    return {
        "features": features,
        "measured": np.ones(len(features), dtype=bool),
        "normaliser": asdict(Normaliser.fit(quantiles.T, "compact" if ranks else scale, "none")),
        "ranks": ranks,
        "knots": knots,
        "scores": (scores - mean[:, None]) / sd[:, None],
        "percentiles": profile,
        "n_patients": ASSUMED_PATIENTS,
        "reliance": None,
    }


def _steps(quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Format 1's normal scores are a step function. Knots on and beside each step reproduce it."""
    beside = [np.nextafter(quantiles, side) for side in (-np.inf, np.inf)]
    knots = np.sort(np.hstack([quantiles, *beside]), axis=1)
    steps, at = torch.from_numpy(quantiles), torch.from_numpy(knots)
    twice_rank = torch.searchsorted(steps, at) + torch.searchsorted(steps, at, right=True)
    levels = (twice_rank.double() + 1) / (2 * quantiles.shape[1] + 2)
    return knots, torch.special.ndtri(levels).numpy()
