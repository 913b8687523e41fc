"""What a run's outcome is called on its page."""

import re

from survproto.runs.reading import Run

SURVIVAL = "survival"
_OTHER_ENDPOINTS = {
    r"\bpfi\b|progression free interval": "progression-free interval",
    r"\bdfi\b|disease free interval": "disease-free interval",
    r"\bpfs\b|progress": "progression-free survival",
    r"\bdfs\b|disease free": "disease-free survival",
    r"\bdss\b|specific": "disease-specific survival",
    r"\brf[si]\b|recur|relaps": "recurrence-free survival",
    r"\bd?mfs\b|metasta": "metastasis-free survival",
    r"\befs\b|free": "event-free survival",
}
_DEATH = r"\bos\b|overall|surviv|death|dead|died|vital|fustat"
_NEUTRAL = r"(\b(times?|status|event|observed|duration|in|or|days|weeks|months|years|futime)\b|\s)*"


def endpoint(run: Run) -> str:
    """A name such as ``survival`` or ``progression-free interval``.

    It comes from the run's record of its endpoint or, without one, from the outcome's columns.
    """
    named, columns = (_outcome_fact(run, fact) for fact in ("endpoint", "columns"))
    if re.search(r"\b(survival|interval)$", named):
        return named
    dataset = run.config.get("dataset") or {}
    configured = " ".join(str(dataset.get(key) or "") for key in ("time_column", "event_column"))
    words = re.sub(r"[\W\d_]+", " ", named or columns or configured).casefold()
    for pattern, name in _OTHER_ENDPOINTS.items():
        if re.search(pattern, words):
            return name
    if re.search(_DEATH, words) or re.fullmatch(_NEUTRAL, words):
        return SURVIVAL
    return f"event-free survival ({named})" if named else "event-free survival"


def _outcome_fact(run: Run, fact: str) -> str:
    """The value of a fact about the outcomes. Joined cohorts put its subject into the fact."""
    keys = run.account["subject"] + ": " + run.account["fact"]
    return next(iter(run.account["value"][keys.str.endswith(f"outcomes: {fact}")]), "")
