"""Joining tables and matrices by patient, and checking them on the way."""
