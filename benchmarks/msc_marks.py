"""Score outlines of the MSC photos against model-labelled marks: each cell's centre and ends.

The photos have no truth. The windows, the marks in `msc_marks.csv` and the rule below were fixed
before the network was trained. Cells too faint to be told apart have no mark.
"""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd

WINDOWS = {
    "70_-10": np.s_[300:470, 660:880],
    "70_-8": np.s_[160:330, 660:880],
    "80_-1": np.s_[230:360, 560:720],
    "80_-3": np.s_[330:460, 620:780],
}
NEAR_PX, AROUND_PX, MOST = 1.5, 6, 2 / 3


def _distance_to(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def _label_at(labels: np.ndarray, x: int, y: int) -> int:
    """Return the label at a pixel or, failing that, the commonest one beside it."""
    beside = labels[y - 1 : y + 2, x - 1 : x + 2]
    return int(labels[y, x] or np.bincount(beside[beside > 0], minlength=1).argmax())


def verdicts(photo: str, labels: np.ndarray) -> pd.Series:
    """Call each marked cell "acceptable", "missed", "merged", "short" or "loose".

    An acceptable outline holds the cell's centre and no other's, follows two thirds of the line
    through its marks, and has two thirds of its area in the window within 6 px of that line.
    """
    marks = pd.read_csv(Path(__file__).with_suffix(".csv"), index_col="photo").loc[photo]
    lines = marks.to_numpy().round().astype(np.int32).reshape(-1, 3, 2)
    owners = [_label_at(labels, *line[1]) for line in lines]

    def verdict(line: np.ndarray, owner: int) -> str:
        if not owner:
            return "missed"
        if owners.count(owner) > 1:
            return "merged"
        drawn = cv2.polylines(np.zeros(labels.shape, np.uint8), [line], False, 1)
        axis, outlined = drawn[WINDOWS[photo]] > 0, labels[WINDOWS[photo]] == owner
        if np.mean(_distance_to(outlined)[axis] <= NEAR_PX) < MOST:
            return "short"
        return (
            "loose" if np.mean(_distance_to(axis)[outlined] <= AROUND_PX) < MOST else "acceptable"
        )

    return pd.Series(map(verdict, lines, owners), name=photo)
