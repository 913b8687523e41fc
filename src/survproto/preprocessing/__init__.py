"""A ``Cohort`` becomes a ``Batch``, by steps that are fitted on training patients alone."""

from survproto.preprocessing.pipeline import Preprocessing

__all__ = ["Preprocessing"]
