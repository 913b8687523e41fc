"""A study from cBioPortal, which holds the same measurements in several forms, and much else."""

import re
from collections.abc import Collection

# The files of the format that hold no matrix of measurements, or none of the tumour itself.
_NO_VIEW = re.compile(
    r"data_(sv|fusions?|timeline|gene_(panel_)?matrix|resource|armlevel|genetic_ancestry|mutsig"
    r"|gistic_genes|clinical_supp|microbiome|mutational_signature|cna_hg\d+|.*normals?(_samples)?$)"
    r"|cancer_type$|cases?_lists?$"
)
# For each kind of measurement, the files that hold it, the most complete form first.
_KINDS = (
    (r"data_(mrna_seq|rna_seq)", r"data_(mrna|expression)"),
    (r"data_methylation.*merged", r"data_methylation"),
    (r"data_cna$", r"data_(log2_?|linear_)cna"),
    (r"data_mutations(_extended)?$", r"data_mutations"),
    (r"data_rppa",),
    (r"data_protein",),
    (r"data_mirna",),
)


def spare_files(stems: Collection[str]) -> set[str]:
    """Of a folder's file names without extensions, those that are read only when asked for.

    They are the files that are no views, and the z-scores and other copies of a better file.
    """
    spare = {stem for stem in stems if _NO_VIEW.match(stem)}
    for forms in _KINDS:
        ranks = {}
        for stem in set(stems) - spare:
            if matching := [i for i, form in enumerate(forms) if re.match(form, stem)]:
                ranks[stem] = "zscore" in stem, matching[0]
        spare |= {stem for stem, rank in ranks.items() if rank > min(ranks.values())}
    return spare
