"""Metrics, cross-validation and statistics on held-out predictions."""
