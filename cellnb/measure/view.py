"""The frame's two effects on a count, in a photo whose field of view is no rectangle."""

from functools import cache

import cv2
import numpy as np
import pandas as pd

from cellnb.geometry.tracing import label_boxes
from cellnb.measure.phase_shapes import MOST_FRAME_WEIGHT

REACH_PX = 2  # an outline may stop this far short of the edge that cuts its cell
PLACES = 40_000  # at which each size of cell is tried


def fit_to_view(labels: np.ndarray, view: np.ndarray) -> pd.DataFrame:
    """Return each `label`, whether it `is_cut` by the edge of `view`, and its `frame_weight`.

    The weight is the view's area over that of the places where the cell's box would be whole.
    """
    edge = cv2.dilate((~view).view(np.uint8), np.ones((3, 3), np.uint8), iterations=REACH_PX)
    edge[[0, -1]] = edge[:, [0, -1]] = 1
    sums, step = cv2.integral(edge), max(round(np.sqrt(view.size / PLACES)), 1)

    @cache
    def weight(rows: int, columns: int) -> float:
        strips = sums[rows::step] - sums[:-rows:step]
        free = np.count_nonzero(strips[:, columns::step] == strips[:, :-columns:step])
        return min(np.count_nonzero(view) / max(free * step**2, 1), MOST_FRAME_WEIGHT)

    cut = set(np.unique(labels[edge > 0]))
    rows = [
        (label, label in cut, weight(*(side.stop - side.start for side in box)))
        for label, box in label_boxes(labels)
    ]
    return pd.DataFrame(rows, columns=["label", "is_cut", "frame_weight"])
