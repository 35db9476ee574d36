"""The parts of a photo that show no dish: a frame, the dark round an eyepiece, a label's box."""

import cv2
import numpy as np

SIDE = 400  # the search runs on a copy of about this many pixels a side
DARK, DIM, BRIGHT = 0.55, 0.75, 1.5  # times the dish's grey
LEAST_CORNER_SHARE = 0.002  # of the photo
MARGIN_PX = 2  # next to the surround, which compression and blur mix into it
_SQUARE = np.ones((3, 3), np.uint8)


def find_surround(image: np.ndarray) -> np.ndarray | None:
    """Return which pixels of a grey photo, as it was saved, are no part of the field.

    None if all are. Cells and halos may be as dark or as bright as a surround, but they neither
    fill a whole side or a corner evenly nor make an upright rectangle.
    """
    if min(image.shape) < 64:
        return None
    step = max(round(np.sqrt(image.size) / SIDE), 1)
    small = image[::step, ::step].astype(np.float32)
    middle = _middle(small)
    if (dish := float(np.median(middle))) <= 0 or np.mean(middle < DARK * dish) > 0.25:
        return None  # no evenly lit dish, as in a photo whose contrast was stretched to the full
    found = _boxes(small / dish) | _dark_corners(small / dish)
    surround = np.zeros(image.shape, np.uint8)
    if found.any():
        grown = cv2.resize(found.view(np.uint8), None, fx=step, fy=step, interpolation=0)
        surround[:] = cv2.dilate(grown, _SQUARE, iterations=step + 1)[
            : len(image), : image.shape[1]
        ]
    for turn in range(4):
        np.rot90(surround, turn)[: _frame_width(np.rot90(image, turn)[:, ::step], dish)] = 1
    return surround.view(bool) if 0 < np.count_nonzero(surround) < 0.9 * surround.size else None


def _middle(image: np.ndarray) -> np.ndarray:
    return image[tuple(slice(n // 4, n - n // 4) for n in image.shape)]


def _frame_width(image: np.ndarray, dish: float) -> int:
    """Count the top rows that are far darker or brighter than the dish for nearly all their way."""
    width = 0
    for place, row in enumerate(image[: len(image) // 2]):
        if np.mean((row < DARK * dish) | (row > BRIGHT * dish)) >= 0.85:
            width = place + 1 + MARGIN_PX
        elif place >= max(width, MARGIN_PX):  # a screenshot's outermost lines may be anything
            break
    return width


def _boxes(level: np.ndarray) -> np.ndarray:
    """Mark upright rectangles of the brightest or darkest grey, with what is written on them."""
    marked = np.zeros(level.shape, bool)
    for extreme in (float(level.max()), float(level.min())):
        if DARK < extreme < 1.15:
            continue
        ink = (np.abs(level - extreme) < 0.3 * abs(extreme - 1)).view(np.uint8)
        if np.count_nonzero(ink) < 100:
            continue
        written_on = cv2.morphologyEx(ink, cv2.MORPH_CLOSE, _SQUARE, iterations=2)
        for border in cv2.findContours(written_on, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
            if len(border) < 4 or cv2.contourArea(border) < 150:
                continue
            left, top, width, height = cv2.boundingRect(border)
            box = np.s_[top : top + height, left : left + width]
            is_square_cut = cv2.contourArea(border) > 0.96 * (width - 1) * (height - 1)
            marked[box] |= is_square_cut and ink[box].mean() > 0.5
    return marked


def _dark_corners(level: np.ndarray) -> np.ndarray:
    """Mark the dark that spreads from a corner, and the dim edge between it and the dish."""
    smooth = cv2.blur(level, (5, 5))
    count, found, stats, _ = cv2.connectedComponentsWithStats((smooth < 0.4).view(np.uint8))
    pieces = np.asarray(found, np.int32)
    is_dark = np.zeros(count, bool)
    is_dark[pieces[[0, 0, -1, -1], [0, -1, 0, -1]]] = True
    is_dark[0] = False
    is_dark &= stats[:, cv2.CC_STAT_AREA] >= LEAST_CORNER_SHARE * level.size
    dark = is_dark[pieces] if is_dark.any() else np.zeros(level.shape, bool)
    if not dark.any() or np.median(smooth[dark]) >= np.quantile(_middle(smooth), 0.01):
        return np.zeros(level.shape, bool)  # nothing, or a cell like those in the middle
    away = cv2.distanceTransform((~dark).view(np.uint8), cv2.DIST_L2, 3).astype(int)
    rings = np.bincount(away.ravel(), level.ravel()) / np.maximum(np.bincount(away.ravel()), 1)
    return away <= np.argmax(np.r_[rings[: SIDE // 25] > DIM, True])


def without_surround(image: np.ndarray, surround: np.ndarray) -> np.ndarray:
    """Fill the surround with the grey of the dish beside it."""
    size = tuple(max(n // 16, 1) for n in image.shape[::-1])
    seen = (~surround).astype(np.float32)
    light, weight = (
        cv2.resize(part, size, interpolation=cv2.INTER_AREA)
        for part in (image.astype(np.float32) * seen, seen)
    )
    near, far = ([cv2.GaussianBlur(p, (0, 0), s) for p in (light, weight)] for s in (1, 5))
    mean = light.sum() / weight.sum()
    dish = (near[0] + 1e-2 * far[0] + 1e-5 * mean) / (near[1] + 1e-2 * far[1] + 1e-5)
    return np.where(surround, cv2.resize(dish, image.shape[::-1]), image)
