"""Heads, which turn the fused code and the covariates into a risk."""
