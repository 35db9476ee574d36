import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from skimage.draw import disk, ellipse
from skimage.exposure import rescale_intensity
from skimage.feature import graycomatrix, graycoprops
from skimage.morphology import reconstruction

import cellnb
from cellnb.geometry.filters import drained
from cellnb.measure.features import GREY_LEVELS, OFFSETS, PHASE_COLUMNS, PHASE_FEATURES, variants
from cellnb.measure.phase_shapes import SHAPE_FEATURES, frame_weight
from cellnb.measure.texture import cooccurrence, haralick
from cellnb.simulate.phase import simulate_field

IN_SKIMAGE = "contrast dissimilarity homogeneity energy correlation mean variance entropy".split()  # noqa: SIM905
TEXTURE = [column for column in PHASE_COLUMNS if column.startswith("texture")]


@pytest.fixture(scope="module")
def field():
    return simulate_field(1, cell_count=8, shape=(256, 288))


def test_there_are_30_features_with_1_3_or_72_variants(field):
    counts = pd.Series({name: len(variants(name)) for name in PHASE_FEATURES})
    assert counts.value_counts().to_dict() == {1: 11, 3: 7, 72: 12}
    table = cellnb.measure_phase(field.pixels, field.labels, 1.0)
    assert list(table.columns[-len(PHASE_COLUMNS) :]) == PHASE_COLUMNS
    assert list(table["label"]) == list(field.cells["label"])
    assert table.loc[table["excluded"] == "", PHASE_COLUMNS].notna().all(axis=None)


@given(st.integers(10, 40), st.integers(10, 40), st.integers(0, 99))
def test_texture_of_a_rectangle_equals_scikit_images(height, width, seed):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, 4000, (60, 60))
    levels = rng.integers(0, GREY_LEVELS, (height, width), np.uint8)
    levels[0, :2] = 0, GREY_LEVELS - 1
    labels = np.zeros((60, 60), int)
    pixels[5 : 5 + height, 7 : 7 + width], labels[5 : 5 + height, 7 : 7 + width] = levels, 3
    ours = cellnb.measure_phase(pixels, labels, images=["grey"]).iloc[0]
    for offset, (down, right) in list(OFFSETS.items())[seed % 3 :: 3]:
        distance, angle = np.hypot(down, right), np.arctan2(down, right)
        matrix = graycomatrix(levels, [distance], [angle], GREY_LEVELS, symmetric=True)
        for name in IN_SKIMAGE:
            expected = graycoprops(matrix, name).item()
            assert ours[f"texture_{name}__grey_{offset}"] == pytest.approx(expected, abs=1e-9)


def test_features_that_scikit_image_lacks_match_their_definitions():
    counts = np.random.default_rng(0).integers(0, 9, (GREY_LEVELS, GREY_LEVELS))
    p = (counts + counts.T) / (2 * counts.sum())
    i, j = np.indices(p.shape)
    names = [name for name in PHASE_FEATURES if name.startswith("texture")]
    found = dict(zip(names, haralick(counts[None] * 1000)[:, 0], strict=True))
    level_entropy = stats.entropy(p.sum(axis=0))
    expected = {
        "sum_entropy": stats.entropy(np.bincount((i + j).ravel(), p.ravel())),
        "difference_entropy": stats.entropy(np.bincount(abs(i - j).ravel(), p.ravel())),
        "cluster_shade": np.sum(p * (i + j - 2 * np.sum(p * i)) ** 3),
        "information": np.sum(p * np.log(np.where(p, p, 1) / np.outer(p.sum(0), p.sum(0))))
        / level_entropy,
    }
    assert {name: found[f"texture_{name}"] for name in expected} == pytest.approx(expected)


@given(st.integers(0, 999), st.integers(1, 2))
def test_pairs_in_any_mask_equal_a_count_with_the_outside_as_a_dropped_level(seed, stride):
    rng = np.random.default_rng(seed)
    mask = rng.random(rng.integers(2, 25, 2)) < 0.6
    mask[0, 0] = True
    image = np.where(mask, rng.integers(0, GREY_LEVELS, mask.shape), GREY_LEVELS).astype(np.uint8)
    counts = cooccurrence(image[mask][None], mask, stride=stride)
    for ours, (down, right) in zip(counts, OFFSETS.values(), strict=True):
        step = [stride * np.hypot(down, right)], [np.arctan2(down, right)]
        theirs = graycomatrix(image, *step, GREY_LEVELS + 1)
        np.testing.assert_array_equal(ours, theirs[:-1, :-1, 0, 0])


@pytest.mark.parametrize("pixel_size_um", [None, 0.3, 1.3])
def test_texture_is_unchanged_by_pixels_outside_the_cell(field, pixel_size_um):
    noise = np.random.default_rng(0).integers(0, 65535, field.pixels.shape)
    before, after = (
        cellnb.measure_phase(pixels, field.labels, pixel_size_um)[TEXTURE]
        for pixels in (field.pixels, np.where(field.labels > 0, field.pixels, noise))
    )
    pd.testing.assert_frame_equal(before, after)


def test_no_feature_depends_on_how_crowded_the_photo_is(field):
    room = ((0, 600), (0, 600))
    wide = np.pad(field.pixels, room, constant_values=np.median(field.pixels))
    before = cellnb.measure_phase(field.pixels, field.labels, 1.0).query("x < 200 and y < 170")
    after = cellnb.measure_phase(wide, np.pad(field.labels, room), 1.0).loc[before.index]
    assert len(before) >= 2
    pd.testing.assert_frame_equal(before[PHASE_COLUMNS], after[PHASE_COLUMNS])


@pytest.mark.parametrize(
    "change",
    [
        lambda pixels: pixels * 16,
        lambda pixels: pixels + 20_000,
        lambda pixels: pixels.astype(np.float32) / 4095,
        lambda pixels: pixels * 0.37 - 5,
        lambda pixels: np.dstack([pixels] * 3),
    ],
)
def test_gain_offset_and_type_change_nothing(field, change):
    before = cellnb.measure_phase(field.pixels, field.labels, 1.0)[PHASE_COLUMNS]
    after = cellnb.measure_phase(change(field.pixels), field.labels, 1.0)[PHASE_COLUMNS]
    assert ((after - before).abs() / before.std()).max(axis=None) < 0.1


def test_eight_bits_give_nearly_the_same_features():
    field = simulate_field(1, cell_count=30)
    before = cellnb.measure_phase(field.pixels, field.labels, 1.0)[PHASE_COLUMNS]
    exported = rescale_intensity(field.pixels, out_range=np.uint8)
    after = cellnb.measure_phase(exported, field.labels, 1.0)
    change = (after[PHASE_COLUMNS] - before) / before.std()
    assert change.abs().mean(axis=None) < 0.15  # rounding adds a little noise,
    assert change.mean().abs().mean() < 0.03  # but no bias


def test_a_finer_camera_gives_the_same_features_on_a_common_grid(field):
    fine = [np.kron(image, np.ones((2, 2), int)) for image in (field.pixels, field.labels)]
    before = cellnb.measure_phase(field.pixels, field.labels, 1.0)
    after = cellnb.measure_phase(*fine, 0.5, sampling=2)
    appearance = [column for column in PHASE_COLUMNS if column not in SHAPE_FEATURES]
    pd.testing.assert_frame_equal(before[appearance], after[appearance])
    np.testing.assert_allclose(after["area"], before["area"], rtol=1e-6)


def test_an_ellipse_has_the_shape_that_geometry_gives():
    labels = np.zeros((200, 200), int)
    labels[ellipse(100, 100, 60, 20, rotation=0.5)] = 900
    cell = cellnb.measure_phase(np.zeros(labels.shape), labels, 0.5).iloc[0]
    length = np.pi * (3 * 40 - np.sqrt((3 * 30 + 10) * (30 + 3 * 10)))  # Ramanujan
    expected = [
        np.pi * 300,
        length,
        60,
        20,
        60,
        20,
        3,
        1200 * np.pi**2 / length**2,
        1,
        1,
        np.pi / 4,
    ]
    np.testing.assert_allclose(cell[SHAPE_FEATURES].to_numpy(float), expected, rtol=0.03)
    assert (cell["label"], cell["unit"], labels[cell["y"], cell["x"]]) == (900, "um", 900)


def test_brightness_features_match_scipy_and_a_drawn_halo():
    labels, pixels = np.zeros((100, 100), int), np.full((100, 100), 100.0)
    labels[disk((50, 50), 15)], pixels[disk((50, 50), 20)] = 2, 150
    inside = np.random.default_rng(0).gamma(2, 10, np.count_nonzero(labels))
    pixels[labels > 0] = inside
    cell = cellnb.measure_phase(pixels, labels, 1.0).iloc[0]
    expected = {
        "intensity_mean": (inside.mean() - 100) / np.ptp(inside),
        "intensity_sd": inside.std() / np.ptp(inside),
        "intensity_skewness": stats.skew(inside),
        "intensity_kurtosis": stats.kurtosis(inside, fisher=False),
        "intensity_entropy": stats.entropy(np.histogram(inside, GREY_LEVELS)[0]),
        "halo_contrast": 50 / np.ptp(inside),
    }
    assert {name: cell[f"{name}__grey"] for name in expected} == pytest.approx(expected, 1e-5)


def test_odd_objects_are_excluded_or_repaired():
    labels = np.zeros((80, 80), int)
    labels[20:40, 20:40], labels[5, 70], labels[60, 10:50], labels[:9, :9] = 2, 3, 4, 5
    pixels = np.random.default_rng(0).random(labels.shape)
    clean = cellnb.measure_phase(pixels, labels).set_index("label")
    labels[30, 30], labels[70, 70] = 0, 2
    table = cellnb.measure_phase(pixels, labels).set_index("label")
    assert list(table["excluded"].str[:9]) == ["", "too small", "too small", "touches t"]
    assert table.loc[2, "flags"] == "detached pieces ignored; holes filled"
    same = [*SHAPE_FEATURES, *TEXTURE, "frame_weight"]
    assert table.loc[2, same].equals(clean.loc[2, same])


def test_an_empty_field_gives_an_empty_table_with_every_column():
    table = cellnb.measure_phase(np.ones((40, 40)), np.zeros((40, 40), int))
    assert table.empty
    assert set(PHASE_COLUMNS) < set(table)


def test_a_mask_of_another_size_is_refused():
    with pytest.raises(cellnb.InputError, match=r"\(10, 12\).*\(10, 10\)"):
        cellnb.measure_phase(np.ones((10, 12)), np.zeros((10, 10), int))


@given(st.integers(2, 40), st.integers(2, 40))
def test_frame_weight_is_one_over_the_share_of_places_clear_of_the_frame(height, width):
    top, left = np.indices((80, 100))
    is_clear = (top > 0) & (left > 0) & (top + height < 80) & (left + width < 100)
    assert frame_weight(np.array([height, width]), (80, 100)) == pytest.approx(1 / is_clear.mean())


@given(seed=st.integers(0, 10**6), rows=st.integers(1, 30), columns=st.integers(1, 30))
def test_draining_is_scikit_images_reconstruction_by_erosion(seed, rows, columns):
    rng = np.random.default_rng(seed)
    ground = rng.integers(0, 9, (rows, columns), np.uint8)
    water = np.where(rng.random(ground.shape) < 0.02, ground, np.uint8(20))
    expected = reconstruction(water, ground, method="erosion")
    assert np.array_equal(drained(water, ground), expected)
