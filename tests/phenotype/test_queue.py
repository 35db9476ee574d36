import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from cellnb.phenotype.queue import RANDOM, UNCERTAIN, LabelQueue
from cellnb.phenotype.tying import cells_at, one_per_rater, tie
from cellnb.simulate.phenotypes import TABLE_FEATURES, simulate_table


def label_all(cells, count, share=0.3, classes=None):
    queue, seen, drawn = LabelQueue(cells, TABLE_FEATURES, uncertain_share=share), {}, {}
    while len(seen) < count and (offered := queue.next(seen, seen)):
        seen[offered[0]] = (classes or cells["phenotype"])[offered[0]]
        drawn[offered[0]] = offered[1]
    return pd.Series(drawn)


def test_uncertain_cells_lie_near_the_boundary_and_random_ones_are_the_same_for_all():
    cells = simulate_table({"a": 300, "b": 300}, auc=0.99)
    drawn = label_all(cells, 90)
    margin = (cells["feature_0"] - cells["feature_1"]).abs()[drawn.index].groupby(drawn).mean()
    assert 0.2 < (drawn == UNCERTAIN).mean() <= 0.3
    assert margin[UNCERTAIN] < 0.5 * margin[RANDOM]
    other = label_all(cells, 40, classes=list("ab") * 300)
    mine, theirs = (list(each.index[each == RANDOM]) for each in (drawn, other))
    assert theirs == mine[: len(theirs)]


@given(st.integers(1, 9), st.sampled_from([0, 0.3, 0.8]))
def test_every_cell_is_offered_once(count, share):
    drawn = label_all(simulate_table({"a": count}), 99, share)
    assert sorted(drawn.index) == list(range(count))
    assert share or (drawn == RANDOM).all()


def test_a_point_finds_its_cell_or_a_very_near_one():
    labels = np.zeros((20, 20), int)
    labels[:5, :5], labels[10:15, 10:15] = 7, 900
    x, y = np.array([[0, 0], [12, 16], [19, 2], [-50, 3], [400, 400]], float).T
    assert list(cells_at(labels, x, y)) == [7, 900, 0, 0, 0]


def test_a_merged_or_split_cell_loses_its_label():
    points = pd.DataFrame({"x": 2, "y": 2, "pixel_count": [100, 130, 50, 200, np.nan]})
    tied = tie(points, np.full((10, 10), 4), pd.Series({4: 100}))
    assert list(tied["label"]) == [4, 4, 0, 0, 4]
    assert list(tied["same_outline"][:2]) == [True, False]


def test_a_later_label_replaces_one_for_the_same_point_and_conflicts_are_dropped():
    rows = pd.DataFrame({"label": [1, 1, 2, 2], "x": [5, 5, 8, 9], "phenotype": list("abab")})
    kept = one_per_rater(rows.assign(image="i", rater="r", y=0))
    assert kept[["label", "phenotype"]].to_numpy().tolist() == [[1, "b"]]
