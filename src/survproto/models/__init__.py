"""Estimators: one contract for neural and classical models, and how they are stored."""
