"""Intervals and p-values for held-out predictions. docs/inference.md explains the method."""
