import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from cellnb.segment.annotations import find_annotations, remove_annotations
from cellnb.simulate.actin import example_plan, render
from cellnb.simulate.phase import simulate_field


@pytest.fixture(scope="module", params=["actin", "phase"])
def image(request):
    if request.param == "actin":
        return render(example_plan()[0])[0]
    return simulate_field(0, cell_count=10, shape=(400, 500)).pixels


def stamp(shape, size):
    page = Image.new("L", shape[::-1])
    pen = ImageDraw.Draw(page)
    pen.text((15, 10), "Day 4 12:35", fill=255, font=ImageFont.load_default(size))
    pen.rectangle((shape[1] - 130, shape[0] - 20, shape[1] - 20, shape[0] - 14), fill=255)
    return np.array(page) / 255


def test_a_clean_image_is_left_alone(image):
    assert np.array_equal(remove_annotations(image), image)


@pytest.mark.parametrize("size", [14, 30])
@pytest.mark.parametrize("white", [True, False])
def test_text_and_a_bar_are_found_and_little_else(image, size, white):
    ink = stamp(image.shape, size)
    marked = np.rint(image * (1 - ink) + ink * image.max() * white)
    found = find_annotations(marked)
    assert found[ink > 0.5].mean() > 0.97
    assert found.sum() < 6 * np.count_nonzero(ink)
    error = np.abs(remove_annotations(marked) - image)[ink > 0.5]
    assert np.median(error) < 0.05 * np.ptp(image)


def test_a_grey_label_box_is_found(image):
    marked = image.copy()
    marked[10:40, 10:90] = int(np.mean([image.min(), image.max()]))
    assert find_annotations(marked)[10:40, 10:90].all()
