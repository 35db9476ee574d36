import numpy as np

from cellnb.measure.repeats import RecentCells
from cellnb.simulate.cell_shapes import Build, draw_cell
from cellnb.simulate.geometry import ellipse, turned


def test_only_the_same_irregular_cell_in_another_image_is_a_repeat():
    rng, recent = np.random.default_rng(0), RecentCells()
    cells = [draw_cell(Build(1), rng).outline for _ in range(40)] + [ellipse(40, 30)]
    assert not any(recent.earlier_sighting(f"f{i}", f"c{i}", c) for i, c in enumerate(cells))
    assert recent.earlier_sighting("f3", "again", cells[3]) is None
    assert recent.earlier_sighting("new", "moved", cells[7] * 1.005 + 300) == "c7"
    assert recent.earlier_sighting("new", "turned", turned(cells[8], 90)) is None
    assert recent.earlier_sighting("new", "oval", cells[-1]) is None
