"""What the name of a column or a feature says: an outcome, a clinical fact, or no measurement.

A name means an outcome only if all its words belong to the vocabulary of outcomes. So ``OS_months``
and ``days to last follow-up`` do, and ``OS9``, ``TIMELESS`` and ``cell death pathway`` do not.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from survproto.formats.labels import ID_COLUMNS, TOTALS, column_key

OVERALL_SURVIVAL = "overall survival"
# For each endpoint, its abbreviations and how it is written out.
_ENDPOINTS = {
    "distant metastasis-free survival": r"dmfs|dmfi|drfs|mfs|ttdm|metastasis free",
    "disease-specific survival": r"dss|css|bcss|(disease|cancer) specific",
    "progression-free interval": r"pfi|ttp|progression free interval",
    "progression-free survival": r"pfs|progression free",
    "disease-free interval": r"dfi|disease free interval",
    "disease-free survival": r"i?dfs|disease free",
    "recurrence-free survival": r"rfs|rfi|ttr|(recurrence|relapse) free",
    "local recurrence-free survival": r"lrr?fs",
    "event-free survival": r"efs|event free",
    OVERALL_SURVIVAL: r"os|overall surv(ival)?|death|dead|deceased|died|vital|alive|living",
}
_ABBREVIATION = (
    r"os|dss|css|bcss|i?dfs|dfi|pfs|pfi|rfs|rfi|efs|dmfs|dmfi|drfs|mfs|lrr?fs|tt[prf]|ttdm"
)
# An abbreviation that is also a gene's symbol or alias counts only beside other words.
_ALSO_GENES = {"efs", "css", "mfs", "ttp", "ttr", "ttf", "bcr", "fu", "fup", "rfi"}
_OUTCOME = (
    rf"{_ABBREVIATION}|survival|survived|survivor|surv|censor(?:ed|ing|ship)?|cens|cnsr|death|dead"
    r"|deceased|died|alive|living|vital|mortality|follow|fup?|fustat|recurr(?:ence|ed)|relapsed?"
    r"|progress(?:ion|ed)|times?|events?|status|outcome|duration|aval|contact|days|weeks|months|years"
)
_QUALIFIER = (
    r"overall|disease|specific|free|interval|distant|metastasis|metastases|local|regional|cancer"
    r"|tumou?r|new|last|known|observed|indicator|flag|date|diagnosis|patient|cause|birth|to|up"
)
_SMALL_WORD = (
    r"of|in|from|at|is|has|since|after|until|by|or|ind|code|any|first|dx|bcr|t|e|log\d*|ln"
)
_UNITS = {
    "days": r"days?|d",
    "weeks": r"weeks?|wks?",
    "months": r"months?|mos?|mons?|mths?|m",
    "years": r"years?|yrs?|y",
}
_UNIT = "|".join(_UNITS.values())
_GLUED = re.compile(f"{_OUTCOME}|{_QUALIFIER}|month|year|day")
_VOCABULARY = re.compile(rf"{_OUTCOME}|{_QUALIFIER}|{_SMALL_WORD}|\d*(?:{_UNIT})|\d+")
# Most features are named like TP53, cg00000029 or ENSG00000141510.5, and need no closer look.
_SYMBOL = re.compile(r"[A-Za-z]+\d+(\.\d+)?")
_FORMER_GENES = {"DSS", "RIN", "SEX"}  # Old arrays have genes of these names.
_CORE = re.compile(_OUTCOME)
_OTHER_OUTCOME = re.compile(
    r"[a-z]{1,4}f[si] (time|status|event|days|months|years)"
    r"|age (at )?(death|last|event|recurrence|relapse|progression)\b.*"
)
# The GDC puts the name of a field's table before it, and Xena after it.
_GDC_TABLE = r"(?:cases|demographics?|diagnoses|follow_ups|samples|exposures|xena_derived)"
_DECORATION = re.compile(
    r"(?i)^patient\.(stage_event\.)?(?=[a-z]+_)"  # Firehose keeps the paths of TCGA's XML.
    rf"|^{_GDC_TABLE}\.|\.{_GDC_TABLE}\b|:ch\d$|\([^)]*(\d\s*[=:]|[=:]\s*\d)[^)]*\)"
)

# The names of the standard clinical columns without their spaces, in order of preference.
SYNONYMS = {
    "age": (
        r"ageatinitialpathologicdiagnosis|ageat(diagnosis|index)|diagnosisage",
        r"(patient)?age(at)?(initial|earliest|first)?(diagnosis|diag|dx|surgery|enroll?ment"
        r"|baseline|(study)?entry|operation|resection|biopsy|inclusion|randomi[sz]ation|onset)?"
        r"(in)?(years?|yrs?|y|months|days)?|yearstobirth",
        r"daystobirth|birthdaysto",
    ),
    "sex": (r"gender", r"(patient|biological)(sex|gender)|sexatbirth"),
    "stage": (
        r"(ajcc)?pathologic(tumor)?stage|(clinical|figo|tumou?r)stage",
        r"(ajcc\d?|uicc|figo|tnm|annarbor|in?ss|overall|path(ologic(al)?|ology)?|clinical|tumou?r"
        r"|disease|cancer|p|c)*stag(e|ing)(group|at(diagnosis|dx)|ajcc\d?|tnm|figo|overall)?|figo"
        r"|neoplasmdiseasestageamerican\w*",
    ),
    "grade": (
        r"(neoplasm)?histologicgrade|tumou?rgrade",
        r"(neoplasm|tumou?r|who|histo(logic(al)?|logy)?|path(ologic(al)?)?)*grad(e|ing)",
    ),
    "t_stage": (r"(ajcc)?pathologict|path(ology)?tstage",),
    "n_stage": (r"(ajcc)?pathologicn|path(ology)?nstage",),
    "m_stage": (r"(ajcc)?pathologicm|path(ology)?mstage",),
    "radiotherapy": (r"radiationtherapy|radiationtreatmentadjuvant",),
    "residual_disease": (r"tumorresidualdisease|residualdiseaselargestnodule",),
}
_CLINICAL = re.compile(
    "|".join(p for name, ps in SYNONYMS.items() for p in (name.replace("_", ""), *ps))
)
_SAMPLE_METADATA = re.compile(
    r"(batch|plate|lane|run|site|cent(er|re)|hospital|cohort|study|dataset|fold|split)(id|no|number)?"
    r"|rin|(tumou?r)?(purity|ploidy)|lib(rary)?size|total(reads|counts)|(size|norm)factors?|train"
    r"|(sample|tissue)(type)?(id|code)?|is(fe)?male|is(tumou?r|normal)|(year|date)of\w+|\w+date"
    r"|n(count|feature)rna|index|unnamed\d+"
)
# What HTSeq, STAR and featureCounts append to their counts.
_COUNT_SUMMARY = re.compile(
    r"(x )?(n )?(no ?feature|ambiguous|too low aqual|not aligned|alignment not unique|unmapped"
    r"|multimapping)|assigned|unassigned \w+"
)
_GENE_ANNOTATION = re.compile(
    r"(gene|exon|transcript|effective|eff)? ?(length|width|start|end|strand|gc)( bp| kb| content"
    r"| position)?|chr|chrom|chromosome|entrez ?(gene)?( ?id)?|base ?mean|mean|average|median|sd"
    r"|variance|unnamed \d+|index"
)


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """A name's words in lower case. ``OSmonths``, ``os.months`` and ``OS (Months)`` agree."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", _DECORATION.sub("", name))
    found: list[str] = []
    for word in column_key(spaced).split():
        parts = _GLUED.findall(word)
        found += parts if "".join(parts) == word else [word]
    return tuple(found)


def squashed(name: str) -> str:
    """A name's words with nothing between them."""
    return "".join(words(name))


def unit_in(name: str) -> set[str]:
    """The units of time that a name mentions. One letter counts only at the end of a name."""
    own = words(name)
    own = tuple(word for i, word in enumerate(own) if len(word) > 1 or 0 < i == len(own) - 1)
    return {unit for unit, pattern in _UNITS.items() for w in own if re.fullmatch(pattern, w)}


def without_unit(name: str) -> str:
    """A name's words apart from its unit of time."""
    pattern = rf"\b(in )?({_UNIT})\b" if unit_in(name) else "$^"
    return " ".join(re.sub(pattern, "", " ".join(words(name))).split())


def endpoint_in(name: str) -> str | None:
    """The endpoint that a column's name mentions, in words."""
    text = " ".join(words(name))
    return next(
        (e for e, pattern in _ENDPOINTS.items() if re.search(rf"\b({pattern})\b", text)), None
    )


def is_outcome_name(name: str) -> bool:
    """Whether a name by itself means the time or status of any endpoint."""
    if not _CORE.search(name.casefold()):
        return False
    own = words(name)
    if not all(map(_VOCABULARY.fullmatch, own)) or not any(map(_CORE.fullmatch, own)):
        return bool(_OTHER_OUTCOME.fullmatch(" ".join(own)))
    # One word with a number, such as OS-9 or time_2, is as likely to be a measurement.
    return sum(not word.isdigit() for word in own) > 1 or not (own[1:] or own[0] in _ALSO_GENES)


def is_clinical_name(name: str) -> bool:
    """Whether a name means an outcome, a standard clinical column, or a fact about a sample."""
    return not _SYMBOL.fullmatch(name) and (is_outcome_name(name) or _is_metadata(name))


def names_an_id(name: str) -> bool:
    """Whether a name is one that people give to a column of patient or sample ids."""
    pattern = (
        r"(\w+ )*(id|pid|mrn|(pat(ient)?|pt|subj(ect)?|case|sample|study) ?(id|no|nr|num(ber)?)?)"
    )
    return column_key(name) in ID_COLUMNS or bool(re.fullmatch(pattern, " ".join(words(name))))


def describes_features(name: str) -> bool:
    """Whether a name among a matrix's samples means a fact about each gene, such as its length."""
    return bool(_GENE_ANNOTATION.fullmatch(column_key(name)))


def non_features(names: Sequence[str]) -> dict[int, str]:
    """The positions of the names that are no measurements, each with what it is instead."""
    found = {}
    for position, name in enumerate(names):
        if _SYMBOL.fullmatch(name):
            continue
        key = column_key(name)
        if not name or key in TOTALS or _COUNT_SUMMARY.fullmatch(key):
            found[position] = "unnamed, totals or counting summaries"
        elif is_outcome_name(name):
            found[position] = "outcomes"
        elif _is_metadata(name) or key in ID_COLUMNS:
            found[position] = "clinical data or sample metadata"
    if len(names) > 1000 and {names[position] for position in found} <= _FORMER_GENES:
        return {}
    # EFS is a gene, unless it is the missing half of a pair such as EFS.time and EFS.
    outcomes = [words(names[position]) for position, kind in found.items() if kind == "outcomes"]
    halves = {w for w in _ALSO_GENES if sum(w in own for own in outcomes) == 1}
    return found | {i: "outcomes" for i, name in enumerate(names) if name.casefold() in halves}


def _is_metadata(name: str) -> bool:
    text = squashed(name)
    return bool(_CLINICAL.fullmatch(text) or _SAMPLE_METADATA.fullmatch(text))
