"""Outlines drawn into the pixels of an image, quickly enough to do for every field."""

import cv2
import numpy as np

LONGEST_SIDE = 1600
OUTLINE_BGR = (0, 159, 230)


def shrunk_grey(pixels: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an image as a uint8 picture of three channels, and float32 labels of the same size."""
    zoom = min(LONGEST_SIDE / max(pixels.shape), 1)
    size = [max(round(n * zoom), 1) for n in pixels.shape[::-1]]
    grey = cv2.resize(pixels.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    shown = cv2.resize(labels.astype(np.float32), size, interpolation=cv2.INTER_NEAREST)
    low, high = np.percentile(grey[::4, ::4], [0.2, 99.8])
    levels = (255 * np.clip((grey - low) / ((high - low) or 1), 0, 1)).astype(np.uint8)
    return cv2.cvtColor(levels, cv2.COLOR_GRAY2BGR), shown


def overlay_jpeg(pixels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the bytes of a JPEG that shows each cell's outline and label on a grey image."""
    picture, shown = shrunk_grey(pixels, labels)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    rows, columns = np.nonzero(shown > cv2.erode(shown, cross))
    picture[rows, columns] = OUTLINE_BGR
    names, index, counts = np.unique(shown[rows, columns], return_inverse=True, return_counts=True)
    centres = np.column_stack([np.bincount(index, axis) / counts for axis in (columns, rows)])
    for name, (x, y) in zip(names, centres.astype(int).tolist(), strict=True):
        cv2.putText(
            picture, f"{name:.0f}", (x - 6, y + 4), cv2.FONT_HERSHEY_SIMPLEX, 0.35, (255,) * 3
        )
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
