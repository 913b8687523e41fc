import subprocess
import sys

import pytest

from survproto.data.features import display_names, feature_key, respell

# From HGNC's reports of TP53, SEPTIN9 and ERBB2.
TP53 = ["TP53", "tp53", "ENSG00000141510", "ENSG00000141510.16", "7157", "X7157", "TP53|7157"]
TP53 += ["?|7157", "TP53.7157", "TP53 (7157)", "ENSG00000141510.5|TP53", "LFS1"]


@pytest.mark.parametrize("name", TP53)
def test_every_name_of_a_gene_matches_every_other(name):
    for other in TP53:
        assert respell([name, "ERBB2"], [other, "EGFR"]) == [other, "ERBB2"]


def test_previous_symbols_match_and_ambiguous_aliases_do_not():
    assert respell(["SEPT9", "HER2"], ["10801", "ERBB2"]) == ["10801", "ERBB2"]
    for gene in ("CDKN2A", "H3P10"):
        assert respell(["p16"], [gene]) == ["p16"]
    assert feature_key("TP53.2064") != feature_key("TP53")


def test_a_column_under_an_alias_does_not_displace_the_one_under_the_symbol():
    assert respell(["ENSG00000141736"], ["HER2", "ERBB2"]) == ["ERBB2"]
    assert respell(["ENSG00000141736"], ["HER2", "CD340"]) == ["ENSG00000141736"]


def test_unknown_ensembl_ids_match_across_versions_but_not_their_copy_on_y():
    theirs = ["ENSG00000900000.5", "ENSG00000900000.5_PAR_Y", "ENSMUSG00000059552"]
    assert respell(["ENSG00000900000.3", "ENSMUSG00000059552.2"], theirs) == theirs[::2]


def test_ids_are_shown_as_symbols_and_other_names_as_written():
    names = ["ENSG00000141510.16", "2064", "SEPT9|10801", "hsa-mir-21", "HER2", "ENSG00000900000"]
    assert display_names(names) == ["TP53", "ERBB2", "SEPTIN9", *names[3:]]
    assert display_names(["7157", "TP53"]) == ["7157", "TP53"]
    assert display_names(map(str, range(12))) == list(map(str, range(12)))


def test_the_table_is_not_read_for_names_that_match_by_spelling():
    code = (
        "from survproto.data import features, genes\n"
        "features.respell(['a.1', 'b'], ['A-1', 'b', 'c'])\n"
        "assert not genes._tables.cache_info().misses"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
