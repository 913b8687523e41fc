"""Heads, which turn the fused code and the covariates into a risk."""

from survproto.nn.cox import CLINICAL_PENALTY

__all__ = ["CLINICAL_PENALTY"]
