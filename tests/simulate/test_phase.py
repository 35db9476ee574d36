import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.measure import label, regionprops_table
from sklearn.metrics import roc_auc_score

from cellnb.simulate.phase import example_fields, simulate_field
from cellnb.simulate.phase_optics import Optics, photograph


@settings(max_examples=10)
@given(st.integers(0, 2**32 - 1), st.integers(0, 40))
def test_a_seed_fixes_a_field_whose_rows_are_its_cells(seed, count):
    field, again = (simulate_field(seed, cell_count=count, shape=(160, 200)) for _ in range(2))
    assert np.array_equal(field.pixels, again.pixels)
    assert field.cells["label"].tolist() == np.setdiff1d(field.labels, [0]).tolist()
    assert label(field.labels).max() == len(field.cells) <= count


def test_classes_have_the_asked_share_and_overlap_in_shape():
    fields = [simulate_field(seed, cell_count=50, rs_share=0.3) for seed in range(6)]
    spindle = pd.concat(field.cells for field in fields)["phenotype"] == "RS"
    shapes = [regionprops_table(f.labels, properties=["eccentricity"]) for f in fields]
    assert spindle.mean() == pytest.approx(0.3, abs=0.08)
    assert 0.8 < roc_auc_score(spindle, np.concatenate([s["eccentricity"] for s in shapes])) < 0.98


def test_a_flat_disc_has_a_halo_a_dark_edge_and_shade_off():
    disc = cv2.circle(np.zeros((161, 161), np.float32), (80, 80), 40, 0.4, -1)
    row = photograph(np.random.default_rng(0), disc, Optics(noise=0))[80]
    substrate, halo, edge, middle = row[[5, 37, 43, 80]]
    assert halo > 1.2 * substrate
    assert edge < 0.85 * middle
    assert middle == pytest.approx(substrate, rel=0.12)


def test_the_example_has_three_cultures_on_two_days():
    fields = example_fields()
    assert len({field.name for field in fields}) == len(fields)
    assert len({(field.culture, field.day) for field in fields}) == 6
