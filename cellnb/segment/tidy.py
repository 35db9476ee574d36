"""The last step of both phase-contrast methods."""

import cv2
import numpy as np
from scipy import ndimage


def one_piece_each(labels: np.ndarray, *, least_area: float) -> np.ndarray:
    """Keep each label's largest piece with its holes filled, drop small ones, and number from 1."""
    tidy, count = np.zeros(labels.shape, np.int32), 0
    for label, window in enumerate(ndimage.find_objects(labels), start=1):
        if window is None:
            continue
        own = (labels[window] == label).astype(np.uint8)
        contours, _ = cv2.findContours(own, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        filled = np.zeros_like(own)
        cv2.drawContours(filled, [max(contours, key=cv2.contourArea)], 0, 1, cv2.FILLED)
        cell = (filled > 0) & (tidy[window] == 0) & ((own > 0) | (labels[window] == 0))
        if np.count_nonzero(cell) >= least_area:
            count += 1
            tidy[window][cell] = count
    return tidy
