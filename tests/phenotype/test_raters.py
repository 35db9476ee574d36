import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats import inter_rater

from cellnb.phenotype.raters import (
    confidence_categories,
    consensus,
    fleiss_kappa,
    rater_agreement,
    sensitivity_by_confidence,
)


def labels(*cells):
    """Each cell is a string with one letter per rater."""
    rows = [
        (f"image{label % 3}", label, f"rater{rater}", phenotype)
        for label, cell in enumerate(cells)
        for rater, phenotype in enumerate(cell)
    ]
    return pd.DataFrame(rows, columns=["image", "label", "rater", "phenotype"])


def test_scores_and_the_five_categories():
    given = labels("RRRRS", "RRS", "RRRSS", "SR", "RSSS", "SSS", "R")
    found = consensus(given, ["R", "S"]).sort_values("label")
    assert list(found["phenotype"]) == ["R", "R", "R", "S", "S", "S", "R"]
    assert list(found["phenotype_score"]) == pytest.approx([0.2, 1 / 3, 0.4, 0.5, 0.75, 1, 0])
    assert list(found["confidence"].unique()) == [*confidence_categories(["R", "S"]), ""]
    by_category = sensitivity_by_confidence(found.assign(call="R"), ["R", "S"])
    assert list(by_category["sensitivity"]) == [1, 1, 0.5, 0, 0]


@given(st.integers(0, 999), st.integers(2, 6))
def test_kappa_equals_statsmodels(seed, raters):
    chosen = np.random.default_rng(seed).choice(list("abc"), (20, raters), p=[0.6, 0.3, 0.1])
    found = fleiss_kappa(labels(*chosen), list("abc"))
    assert found.value == pytest.approx(
        inter_rater.fleiss_kappa(inter_rater.aggregate_raters(chosen)[0])
    )
    assert found.low <= found.value <= found.high


def test_cells_with_one_rater_say_nothing_about_agreement():
    assert fleiss_kappa(labels("aa", "bbb", "a", "b"), ["a", "b"]).value == 1
    assert np.isnan(fleiss_kappa(labels("a", "b"), ["a", "b"]).value)


def test_a_contrary_rater_stands_out():
    found = rater_agreement(labels("aaab", "bbba", "aaaa", "bbba"), ["a", "b"])
    assert list(found["agrees_with_others"]) == [1, 1, 1, 0.25]
