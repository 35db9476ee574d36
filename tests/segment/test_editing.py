import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellnb import InputError
from cellnb.segment.editing import add_cell, merge_cells, remove_cell, split_cell


def discs(*centres, radius=12):
    labels, (rows, columns) = np.zeros((60, 120), np.int32), np.indices((60, 120))
    for label, (row, column) in enumerate(centres, 1):
        labels[np.hypot(rows - row, columns - column) <= radius] = label
    return labels


def after(edit, labels, *arguments):
    box, content = edit(labels, *arguments)
    labels = labels.copy()
    labels[box] = content
    return labels


@given(st.floats(0, np.pi))
def test_a_line_through_the_middle_halves_a_disc_and_merging_mends_it(angle):
    labels, reach = discs((30, 30), (30, 90)), 40 * np.array([np.sin(angle), np.cos(angle)])
    cut = after(split_cell, labels, np.array([30 - reach, 30 + reach]))
    assert np.bincount(cut.ravel())[[1, 3]] == pytest.approx(np.sum(labels == 1) / 2, rel=0.1)
    assert np.array_equal(np.where(cut == 3, 1, cut), labels)
    mended = after(merge_cells, cut, 1, 3)
    assert (mended[labels == 1] == 1).all() and np.sum(mended != labels) <= 6


def test_a_line_that_clips_a_neighbour_cuts_one_cell():
    labels = discs((30, 30), (38, 56))
    cut = after(split_cell, labels, np.array([(30.0, 10), (30, 80)]))
    assert np.array_equal(cut == 2, labels == 2) and cut[25, 30] != cut[35, 30]


def test_merging_bridges_a_small_gap():
    merged = after(merge_cells, discs((30, 30), (30, 58)), 2, 1)
    assert set(merged[30, 18:71]) == {2} and not merged[20, 44]


def test_a_drawn_cell_takes_nothing_from_its_neighbour_or_from_beyond_the_frame():
    labels = discs((30, 30))
    square = np.array([(-20.0, 29.5), (-20, 69.5), (49.5, 69.5), (49.5, 29.5)])
    drawn = after(add_cell, labels, square)
    assert np.sum(drawn == 2) == 50 * 40 - np.sum(labels[:, 30:])
    assert np.array_equal(after(remove_cell, drawn, 2), labels)


@pytest.mark.parametrize(
    ("edit", "arguments", "message"),
    [
        (split_cell, [np.array([(10.0, 30), (30, 30)])], "from edge to edge"),
        (split_cell, [np.array([(-9.0, -9), (-5, -30)])], "from edge to edge"),
        (add_cell, [np.array([(25.0, 25), (25, 35), (35, 35), (35, 25)])], "leave it out first"),
        (add_cell, [np.array([(5.0, 5), (5, 9)])], "Nothing was added"),
        (merge_cells, [1, 2], "do not meet"),
        (remove_cell, [7], "no cell 7"),
    ],
)
def test_a_slip_changes_nothing_and_says_why(edit, arguments, message):
    with pytest.raises(InputError, match=message):
        edit(discs((30, 30), (30, 90)), *arguments)


@given(st.lists(st.tuples(st.floats(-40, 100), st.floats(-40, 160)), min_size=2, max_size=12))
def test_no_scribble_takes_a_pixel_from_any_cell(points):
    labels = discs((30, 30), (30, 54), (5, 110))
    for edit in (split_cell, add_cell):
        try:
            edited = after(edit, labels, np.array(points))
        except InputError:
            continue
        assert edited[labels > 0].all() and edited.max() > 3
