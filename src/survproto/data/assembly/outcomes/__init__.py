"""Outcomes: reading their times and statuses, and recognising them among features."""

from survproto.data.assembly.outcomes.endpoints import OutcomeFormat, outcome_settings
from survproto.data.assembly.outcomes.reading import check_losses, read_outcomes

__all__ = ["OutcomeFormat", "check_losses", "outcome_settings", "read_outcomes"]
