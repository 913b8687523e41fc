"""Objectives, the terms of the training loss."""
