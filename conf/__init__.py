"""Hydra configs, shipped as ``survproto.conf``."""
