"""Encoders, which turn each view into a code."""
