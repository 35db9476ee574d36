import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from cellnb.phenotype import shares
from cellnb.phenotype.model import Reference


def corrected_shares(*arguments, **options):
    return shares.corrected_shares(*arguments, **options).table()


def scored(codes, rng, classes=2, strength=1.45):
    """Scores of a classifier whose AUC is 0.925 at the default strength."""
    evidence = strength * np.eye(classes)[codes] + rng.normal(size=(len(codes), classes)) / 2**0.5
    return softmax(2 * strength * evidence, axis=1)


def reference(rng, cells=200, classes=2, strength=1.45):
    codes = np.arange(cells * classes) % classes
    return Reference(
        scores=scored(codes, rng, classes, strength),
        codes=codes,
        images=rng.integers(0, 10, len(codes)),
        weights=np.ones(len(codes)),
    )


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_shares_are_unbiased_and_covered_where_counting_calls_is_not(share):
    rng, errors, counted, covered = np.random.default_rng(0), [], [], []
    for _ in range(100):
        scores = scored((rng.random(300) > share).astype(int), rng)
        found = corrected_shares(scores, np.arange(300) % 8, reference(rng)).iloc[0]
        errors.append(found["share"] - share)
        counted.append(np.mean(scores[:, 0] > 0.5) - share)
        covered.append(found["share_low"] <= share <= found["share_high"])
    assert abs(np.mean(errors)) < 0.012
    assert np.mean(np.abs(errors)) < 0.05
    assert np.mean(covered) >= 0.9
    assert share == 0.5 or abs(np.mean(counted)) > 0.04


def width(found):
    return found["share_high"][0] - found["share_low"][0]


def test_the_interval_widens_with_fewer_labels_and_with_images_that_disagree():
    rng = np.random.default_rng(0)
    scores, mixed, many = (
        scored(np.arange(6000) % 2, rng),
        np.arange(6000) // 1000,
        reference(rng, 2000),
    )
    narrow = width(corrected_shares(scores, mixed, many))
    assert width(corrected_shares(scores, mixed, reference(rng, 20))) > 3 * narrow
    assert width(corrected_shares(scores, np.arange(6000) % 6, many)) > 5 * narrow


def test_weights_count_cells_more_than_once():
    rng, codes = np.random.default_rng(0), np.arange(400) % 2
    scores, known = scored(codes, rng, strength=9), reference(rng, strength=9)
    found = corrected_shares(scores, np.arange(400), known, weights=1.0 + 2 * codes)
    assert list(found["share"]) == pytest.approx([0.25, 0.75])


def test_a_useless_classifier_or_a_single_cell_gives_a_wide_interval():
    rng = np.random.default_rng(0)
    for strength in (0, 0.02):
        scores = scored(np.arange(300) % 2, rng, strength=strength)
        useless = reference(rng, strength=strength)
        assert width(corrected_shares(scores, np.arange(300), useless)) > 0.9
    assert width(corrected_shares(np.array([[0.9, 0.1]]), ["a"], reference(rng))) > 0.7


@given(st.lists(st.integers(0, 5), min_size=2, max_size=4).filter(any))
def test_shares_of_any_number_of_classes_sum_to_one_and_are_near_the_truth(parts):
    rng, codes = np.random.default_rng(0), np.repeat(np.arange(len(parts)), np.array(parts) * 500)
    known = reference(rng, 1500, len(parts))
    found = corrected_shares(scored(codes, rng, len(parts)), np.arange(len(codes)) % 7, known)
    assert found["share"].sum() == pytest.approx(1)
    assert list(found["share"]) == pytest.approx(np.array(parts) / sum(parts), abs=0.06)
    assert found["share"].between(found["share_low"].clip(0), found["share_high"].clip(0, 1)).all()
