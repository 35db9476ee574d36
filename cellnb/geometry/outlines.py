"""Turn an outline as people trace it into one that can be measured."""

import numpy as np
import shapely
from numba import njit

from cellnb.geometry.curves import (
    as_complex,
    following,
    resample,
    signed_area,
    smooth,
    turning_angles,
)

AT_FRAME = "touches the frame"  # the reason to exclude a cell that is cut

CROSSES_ITSELF = "outline crosses itself"


def tidy_outline(outline: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return an outline in standard form, and what had to be repaired.

    The standard form has positive area and only corners for points: repeated points, points on a
    straight edge and spurs without width are dropped. It may touch itself. One that crosses itself
    is replaced by the border of what it encloses. Fewer than three points come back if it
    encloses nothing.
    """
    corners, flags = _corners(np.ascontiguousarray(outline, dtype=np.float64)), list[str]()
    if len(corners) < 3:
        return corners, flags
    ring = shapely.linearrings(corners)
    if not shapely.is_simple(ring):
        enclosed = shapely.make_valid(shapely.polygons(ring), method="structure")
        if not np.isclose(enclosed.area, abs(signed_area(corners)), rtol=1e-6):
            joined = enclosed.buffer(1e-3, join_style="bevel")
            largest = max(shapely.get_parts(joined), key=lambda part: part.area)
            corners, flags = _corners(shapely.get_coordinates(largest.exterior)), [CROSSES_ITSELF]
    if signed_area(corners) < 0:
        corners = corners[::-1]
    points = as_complex(corners)
    first = int(np.abs(points - points.mean()).argmax())  # the same start however it was traced
    return np.concatenate((corners[first:], corners[:first])), flags


def _corners(outline: np.ndarray) -> np.ndarray:
    while len(outline) >= 3:
        points = as_complex(outline)
        keep = np.abs(following(points) - points) > 1e-9
        if keep.all():
            keep = np.abs(np.sin(turning_angles(outline)[0])) > 1e-9
        if keep.all():
            break
        outline = outline[keep]
    return outline


def is_stair_stepped(outline: np.ndarray) -> bool:
    """Tell whether a tidy outline follows a pixel grid: sharp turns, many a pixel or two apart."""
    angles, edges = turning_angles(outline)
    sharp = np.abs(angles) > np.radians(40)
    if sharp.sum() < 12 or sharp.mean() < 0.5:
        return False
    runs = np.diff(np.cumsum(edges)[sharp])
    return bool(np.mean((runs > 0.4) & (runs < 2.9)) > 0.3)


def remove_staircase(outline: np.ndarray, area: float) -> np.ndarray:
    """Return the curve that a pixel-grid outline was most likely drawn from, enclosing `area`.

    Detail is removed band by band, but only where it is no larger than rounding to the grid would
    make it (about 0.2 px). Gentle arcs thus come out smooth while tips and corners stay sharp.
    """
    points = resample(outline, 0.8)
    curve = _low_pass(points, min(1.1, len(points) / 24))
    # The gain of the finest band gives back what the grid and the first filter took from tips.
    for sigma, gain in ((3.3, 1.3), (6.6, 1.0)):
        if sigma < len(points) / 12:
            coarse = _low_pass(curve, sigma)
            detail = np.sqrt(smooth(_offsets_squared(curve, coarse), sigma))
            keep = smooth(np.minimum(np.maximum(10 * detail - 1.5, 0), 1), sigma / 2)
            curve = coarse + gain * keep * (curve - coarse)
    centre = curve.sum(axis=0) / len(curve)
    return centre + (curve - centre) * np.sqrt(area / abs(signed_area(curve)))


def _low_pass(curve: np.ndarray, sigma: float) -> np.ndarray:
    """Smooth without shrinking, by adding the smoothed residual back (Tukey's twicing)."""
    smoothed = smooth(curve, sigma)
    return smoothed + smooth(curve - smoothed, sigma)


@njit(nogil=True, cache=True)
def _offsets_squared(curve: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """Return how far each point lies to the side of the coarser curve, squared, in both columns."""
    squares = np.empty_like(curve)
    for i in range(-1, len(curve) - 1):
        dy, dx = coarse[i + 1, 0] - coarse[i - 1, 0], coarse[i + 1, 1] - coarse[i - 1, 1]
        across = (curve[i, 0] - coarse[i, 0]) * dx - (curve[i, 1] - coarse[i, 1]) * dy
        squares[i, 0] = squares[i, 1] = across * across / (dy * dy + dx * dx + 1e-12)
    return squares
