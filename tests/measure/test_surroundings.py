import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage.measure import regionprops

from cellnb.geometry.tracing import fill_outline, labels_from, outlines_of
from cellnb.io.columns import feature_columns
from cellnb.measure.alignment import measure_alignment, order_parameters
from cellnb.measure.crowding import measure_crowding
from cellnb.measure.metrics import SHAPE_METRICS, without_further
from cellnb.measure.registration import register_outlines
from cellnb.measure.stains import measure_fibres, measure_nuclei, measure_stain
from cellnb.simulate.cell_shapes import Build, draw_cell

Y, X = np.mgrid[:200, :200]
SQUARE = np.array([[0, 0], [0, 40], [40, 40], [40, 0]], float)


def oval(row, column, long, short, degrees=0):
    turn = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    points = (long * np.cos(turn) + 1j * short * np.sin(turn)) * np.exp(1j * np.radians(degrees))
    return np.column_stack([row - points.imag, column + points.real])


CELL = {7: oval(100, 100, 60, 60)}
NUCLEUS = labels_from({3: oval(100, 120, 20, 10, 30)}, X.shape)


@pytest.mark.parametrize(("gap", "share"), [(0, 0.25), (2, 0.25), (3, 0)])
@pytest.mark.parametrize("way", [1, -1])
def test_two_squares_share_a_side(gap, share, way):
    cells = {1: SQUARE[::way], 2: SQUARE + np.array([0, 40 + gap])}
    assert measure_crowding(cells, X.shape)["contact"].tolist() == pytest.approx(
        [share] * 2, abs=0.01
    )


def test_contact_in_a_tiling_counts_cells_that_were_left_out():
    tiles = outlines_of(1 + X[:120, :120] // 40 + 3 * (Y[:120, :120] // 40))
    assert measure_crowding(tiles, X.shape)["contact"][[1, 2, 5]].tolist() == pytest.approx(
        [0.5, 0.75, 1], abs=0.02
    )
    middle = {5: tiles.pop(5)}
    assert measure_crowding(middle, X.shape, others=tiles)["contact"][5] > 0.98


def test_the_density_of_a_lattice_is_the_same_at_the_frame():
    cells = {(r, c): oval(10 + 20 * r, 10 + 20 * c, 4, 4) for r in range(20) for c in range(20)}
    density = measure_crowding(dict(enumerate(cells.values())), (400, 400), 0.7)["local_density"]
    assert density.median() == pytest.approx(1e6 / 14**2, rel=0.05)
    assert density.min() > 0.9e6 / 14**2  # a corner sees a third of its neighbourhood


def test_the_nucleus_has_the_measures_of_its_ellipse():
    row = measure_nuclei(CELL, NUCLEUS, 0.5).loc[7]
    assert row.tolist() == pytest.approx([1, np.pi * 50, 2, 200 / 3600, 10], rel=0.02)


def test_a_cell_owns_the_nuclei_that_lie_mostly_in_it():
    nuclei = {1: oval(100, 80, 10, 10), 2: oval(100, 120, 10, 10), 3: oval(100, 165, 10, 10)}
    cells = CELL | {8: oval(15, 15, 10, 10)}
    table = measure_nuclei(cells, labels_from(nuclei, X.shape))
    assert table["nucleus_count"].tolist() == [2, 0] and table.loc[8].isna().sum() == 4
    assert table.loc[7, "nuclear_offset"] < 0.1


@settings(max_examples=10)
@given(st.floats(0, 5000), st.floats(0.1, 10), st.floats(0.3, 4))
def test_the_nuclear_ratio_survives_offset_gain_blur_and_a_sloping_background(offset, gain, ratio):
    neighbour = oval(0, 0, 50, 50)
    dye = 100.0 * (labels_from({1: CELL[7], 2: neighbour}, X.shape) > 0)
    dye[NUCLEUS > 0] *= ratio
    image = offset + gain * (ndimage.gaussian_filter(dye, 1) + 0.05 * X)
    row = measure_stain(CELL, image, NUCLEUS, 0.5, others=[neighbour]).loc[7]
    assert row.tolist() == pytest.approx([100 * gain * ratio, 100 * gain, ratio], rel=0.05)


def test_a_confluent_field_needs_its_background_to_be_given():
    cell, image = {1: 5.1 * SQUARE - 2}, np.full(X.shape, 130, np.uint8)
    assert np.isnan(measure_stain(cell, image).loc[1, "whole_cell"])
    assert measure_stain(cell, image, background=30).loc[1, "whole_cell"] == 100


@pytest.mark.parametrize("degrees", [0, 20, 45])
@pytest.mark.parametrize(("crossing", "coherence"), [(0, 1), (0.5, 0.6), (1, 0)])
def test_the_coherence_of_two_crossed_gratings(degrees, crossing, coherence):
    phase = (X + 1j * Y) * np.exp(1j * np.radians(degrees))
    image = (3 + np.sin(phase.real) + crossing * np.sin(phase.imag)) * (
        labels_from(CELL, X.shape) > 0
    )
    assert measure_fibres(CELL, image, 0.5).iloc[0, 0] == pytest.approx(coherence, abs=0.03)


@given(st.floats(1, 179))
def test_the_orientation_is_that_of_the_picture(degrees):
    cell = {1: oval(100, 100, 60, 20, degrees)}
    (theirs,) = regionprops(labels_from(cell, X.shape))
    ours = measure_alignment(cell).loc[1, "orientation"]
    assert ours == pytest.approx(degrees)
    assert ours == pytest.approx(np.degrees(theirs.orientation) + 90, abs=0.6)


def test_alignment_is_1_for_parallel_cells_and_0_by_chance_even_for_three():
    def alignment(angles):
        return measure_alignment(dict(enumerate(oval(0, 0, 9, 3, a) for a in angles)))["alignment"]

    assert alignment([30, 30, 210]).tolist() == pytest.approx([1, 1, 1])
    assert alignment([0, 90]).tolist() == pytest.approx([-1, -1])
    chance = [alignment(a).mean() for a in np.random.default_rng(0).uniform(0, 180, (400, 3))]
    assert abs(np.mean(chance)) < 0.06


def test_the_order_parameter_across_the_wrap_of_the_angle_and_by_chance():
    cells = pd.DataFrame({"image": "a", "orientation": [170, 20, np.nan]})
    row = order_parameters(cells, ["image"]).iloc[0]
    assert [row.cells, row.order, row.direction] == pytest.approx([2, np.cos(np.pi / 6), 5])
    angles = np.random.default_rng(0).uniform(0, 180, 10_000)
    table = order_parameters(
        pd.DataFrame({"image": np.arange(10_000) // 10, "orientation": angles}), ["image"]
    )
    assert table["order"].mean() == pytest.approx(table["order_by_chance"].mean(), rel=0.05)


@settings(max_examples=10)
@given(st.integers(0, 999), st.floats(0, 6.3), st.floats(0.1, 10), st.booleans())
def test_copies_of_an_outline_are_registered_alike(seed, angle, scale, mirrored):
    rng = np.random.default_rng(seed)
    outline, other = (draw_cell(Build(), rng).outline for _ in range(2))
    turn = scale * np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    copy = np.roll(outline * [1, -1 if mirrored else 1], seed, axis=0) @ turn + 500
    first, second, third = register_outlines([outline, copy, other])
    assert np.linalg.norm(first - second) < 0.35 * np.linalg.norm(first - third)
    assert np.mean(np.sum(first**2, axis=1)) == pytest.approx(1)


def test_crowding_and_directions_are_no_metrics_but_their_order_is():
    names = [
        "contact",
        "local_density",
        "orientation",
        "orientation_order",
        "contact_area",
        "alignment",
    ]
    table = pd.DataFrame(np.random.default_rng(0).random((30, 6)), columns=names)
    assert feature_columns(table) == names[3:]


def test_the_search_leaves_out_the_further_metrics_of_cellnb_alone():
    further = ["nuclear_area", "alignment", "YAP_nucleus", "YAP_cytoplasm", "YAP_ratio"]
    assert without_further([*SHAPE_METRICS, *further, "my_ratio"]) == [*SHAPE_METRICS, "my_ratio"]
    assert without_further(["area", *further]) == ["area", *further]


@given(seed=st.integers(0, 10**6), corners=st.integers(3, 12), grid=st.sampled_from([1, 2, 4096]))
def test_a_filled_outline_holds_the_pixels_that_shapely_finds_inside(seed, corners, grid):
    """Coarse grids put corners and edges on the centres of pixels; outlines cross themselves."""
    outline = np.random.default_rng(seed).integers(-3 * grid, 16 * grid, (corners, 2)) / grid
    inside = shapely.contains_xy(shapely.Polygon(outline), *np.indices((11, 13)))
    assert np.array_equal(fill_outline(outline, (11, 13)), inside)
