import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellnb import read_image
from cellnb.measure.quality import differs_by_group, field_flags, field_quality, shares_differ

ROWS, COLUMNS = np.indices((320, 320))
SHADING = 1 - 0.3 * (np.hypot(ROWS - 160, COLUMNS - 160) / 226) ** 2
DISCS = sum(np.hypot(ROWS - r, COLUMNS - c) < 28 for r, c in [(70, 80), (200, 220), (250, 60)])


def photograph(scene, blur=1.0, seed=0):
    lit = cv2.GaussianBlur(400.0 + 1000 * scene, (0, 0), blur) * SHADING
    return np.random.default_rng(seed).poisson(lit.clip(0))


def flags_of(images, pixel_size_um=0.5):
    quality = pd.DataFrame(map(field_quality, images))
    flags = field_flags(quality.assign(covered=0.0, pixel_size_um=pixel_size_um))
    return [list(flags.columns[row]) for row in flags.to_numpy()]


def test_each_fault_gets_its_own_flag():
    noise = np.random.default_rng(1).normal(size=DISCS.shape)
    sheet = cv2.GaussianBlur(noise, (0, 0), 4)
    cases = [
        (photograph(DISCS), []),
        (photograph(DISCS, seed=1), []),
        (photograph(0 * DISCS), ["blank"]),
        (cv2.resize(noise[:128, :128], None, fx=2.5, fy=2.5), ["blank"]),
        (1000 * SHADING, ["blank"]),
        (0 * DISCS, ["blank"]),
        (0 * DISCS + 4095, ["blank", "saturated"]),
        (photograph(DISCS).clip(0, 1000), ["saturated"]),
        (photograph(DISCS, blur=6), ["blurred"]),
    ]
    assert flags_of([image for image, _ in cases]) == [flags for _, flags in cases]
    assert flags_of([photograph(1 + sheet / sheet.std() / 5)]) == [["confluent"]]


@pytest.mark.parametrize("blur", [1.5, 3, 5])
def test_edge_width_is_that_of_the_blur(blur):
    assert field_quality(photograph(DISCS, blur))["blur_px"] == pytest.approx(blur, abs=0.5)


@given(st.floats(0.01, 16), st.floats(0, 1000))
def test_gain_and_offset_change_only_the_brightness(gain, offset):
    image = photograph(DISCS)
    expected = field_quality(image)
    expected["brightness"] *= gain
    assert field_quality(image * gain + offset) == pytest.approx(expected, rel=0.02)


def test_real_fields_pass_until_they_are_blurred(real_data):
    images = [read_image(path).pixels for path in sorted(real_data.glob("mef/images/*/*"))[::3]]
    blurred = cv2.GaussianBlur(images[0], (0, 0), 6)
    assert flags_of([*images, blurred], 0.5789) == [[]] * len(images) + [["blurred"]]


def test_differences_must_be_large_and_beyond_chance():
    groups = pd.Series([*"aaabbb"])
    assert differs_by_group(pd.Series([10, 11, 9, 20, 22, 19]), groups, ratio=1.5)
    assert not differs_by_group(pd.Series([10, 10.1, 9.9, 12, 12.1, 11.9]), groups, ratio=1.5)
    assert not differs_by_group(pd.Series([2, 10, 90, 4, 20, 80]), groups, ratio=1.5)
    assert shares_differ(pd.Series([10, 50]), pd.Series([100, 100]))
    assert not shares_differ(pd.Series([1, 3]), pd.Series([10, 10]))
    assert not shares_differ(pd.Series([1000, 1500]), pd.Series([10_000, 10_000]))
