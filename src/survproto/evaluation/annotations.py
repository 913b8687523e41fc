"""Which clinical columns a run folder keeps. The rest may hold names or dates of birth."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from survproto.data.cohort import STANDARD_COVARIATES, Cohort
from survproto.formats.labels import column_key

# The shipped analyses read these, so any of them can still be chosen after the run.
_USUAL = ("t_stage", "n_stage", "m_stage", "radiotherapy", "residual_disease", "carboplatin")


def with_used_annotations(cohort: Cohort, config: Mapping[str, Any]) -> Cohort:
    """The cohort with only its covariates, and the columns that an analysis reads."""
    analysis = config.get("analysis")
    sections = analysis.values() if isinstance(analysis, Mapping) else ()
    named = [name for section in sections if isinstance(section, Mapping) for name in section]
    used = {column_key(str(n)) for n in (*STANDARD_COVARIATES, *_USUAL, *cohort.covariates, *named)}
    kept = [name for name in cohort.annotations if cohort.simulated or column_key(name) in used]
    return replace(cohort, annotations=cohort.annotations[kept])
