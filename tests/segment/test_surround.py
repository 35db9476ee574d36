import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cellnb
from cellnb.measure.phase_shapes import frame_weight
from cellnb.measure.view import fit_to_view
from cellnb.segment.scoring import score
from cellnb.segment.surround import find_surround
from cellnb.simulate.phase import simulate_field
from data.training.usiigaci import read_part

FIELD = simulate_field(7, cell_count=30, shape=(480, 640), clustering=0.2)
GREY = (FIELD.pixels >> 4).astype(np.uint8)
Y, X = np.indices(GREY.shape)
SURROUNDS = {
    "black frame": ((Y < 30) | (Y >= 470) | (X < 80) | (X >= 560), 12),
    "white margin": ((X >= 600) | (Y >= 440), 255),
    "eyepiece": (np.hypot(Y - 240, X - 330) > 290, 4),
    "one dark corner": (np.hypot(Y - 300, X - 400) > 400, 10),
    "label": ((Y > 410) & (Y < 460) & (X > 450) & (X < 620), 255),
}


def photo(kind):
    hidden, grey = SURROUNDS[kind]
    pixels = np.where(hidden, np.uint8(grey), GREY)
    if kind == "label":
        cv2.putText(pixels, "50 um", (500, 436), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 60)
        cv2.line(pixels, (454, 448), (616, 448), 60, 2)
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], 0), hidden


@pytest.mark.parametrize("kind", SURROUNDS)
def test_a_surround_is_found_whole_with_a_narrow_margin(kind):
    pixels, hidden = photo(kind)
    found = find_surround(pixels)
    assert found[hidden].all()
    assert cv2.distanceTransform((~hidden).view(np.uint8), cv2.DIST_L2, 5)[found].max() < 9


@pytest.mark.parametrize("kind", SURROUNDS)
def test_the_cells_beside_a_surround_are_found_and_none_in_it(kind):
    pixels, hidden = photo(kind)
    found, view = cellnb.segment_phase(pixels, pixel_size_um=1), ~find_surround(pixels)
    assert np.mean(found[hidden] > 0) < 0.01
    assert np.mean(found[view] > 0) == pytest.approx(np.mean(FIELD.labels[view] > 0), abs=0.015)
    assert score([FIELD.labels * view], [found * view])["f1"] > 0.85


@settings(max_examples=15)
@given(seed=st.integers(0, 1000), count=st.integers(0, 60), stretch=st.booleans())
def test_cells_and_halos_are_no_surround(seed, count, stretch):
    pixels = simulate_field(seed, cell_count=count, shape=(160, 200)).pixels.astype(float)
    if stretch:
        pixels = np.clip(pixels - np.quantile(pixels, 0.02), 0, np.quantile(pixels, 0.98))
    assert find_surround(pixels) is None


def test_real_fields_have_no_surround_and_the_real_screenshots_have_one(real_data):
    for field in read_part(real_data / "usiigaci", "fit"):
        assert find_surround(field.pixels) is None
        wall = find_surround(65535 - field.pixels)  # the glare of a channel's wall turns dark
        assert wall is None or not field.labels[wall].any()
    for path in (real_data / "msc-photos").iterdir():
        found = find_surround(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
        assert found[640:680, 1050:1230].all() and found[:, :3].all() and found[-2:].all()
        assert found.mean() < 0.05


def test_in_a_rectangular_view_the_weights_are_those_of_the_cropped_photo():
    view, labels = (Y >= 100) & (X < 400), np.zeros(GREY.shape, int)
    labels[200:260, 100:220], labels[300:320, 380:410], labels[:20, :20] = 1, 2, 3
    found = fit_to_view(labels, view).set_index("label")
    assert found["is_cut"].tolist() == [False, True, True]
    expected = frame_weight(np.array([60, 120]), (380, 400))
    assert found.loc[1, "frame_weight"] == pytest.approx(expected, rel=0.03)
