"""Geometry of closed curves, held as (n, 2) arrays whose last point is joined to the first."""

import cv2
import numpy as np
from numba import njit


@njit(nogil=True, cache=True)
def signed_area(curve: np.ndarray) -> float:
    """Return the enclosed area, positive if the curve turns from the first axis to the second."""
    twice = 0.0
    for i in range(len(curve)):
        twice += (curve[i - 1, 0] - curve[0, 0]) * (curve[i, 1] - curve[0, 1])
        twice -= (curve[i, 0] - curve[0, 0]) * (curve[i - 1, 1] - curve[0, 1])
    return twice / 2


@njit(nogil=True, cache=True)
def distance(curve: np.ndarray, i: int, j: int) -> float:
    """Return the straight distance between points `i` and `j`."""
    return np.sqrt((curve[i, 0] - curve[j, 0]) ** 2 + (curve[i, 1] - curve[j, 1]) ** 2)


@njit(nogil=True, cache=True)
def perimeter(curve: np.ndarray) -> float:
    """Return the length of the curve."""
    total = 0.0
    for i in range(len(curve)):
        total += distance(curve, i - 1, i)
    return total


@njit(nogil=True, cache=True)
def resample(curve: np.ndarray, spacing: float) -> np.ndarray:
    """Return an even number of points (at least 8) along the curve, about `spacing` apart."""
    n, length = len(curve), perimeter(curve)
    count = 2 * max(int(length / spacing / 2 + 0.5), 4)
    points = np.empty((count, 2))
    start, behind, edge = 0, 0.0, distance(curve, 0, 1 % n)
    for k in range(count):
        position = k * length / count
        while behind + edge < position and start < n - 1:
            behind += edge
            start += 1
            edge = distance(curve, start, (start + 1) % n)
        share = (position - behind) / edge if edge > 0 else 0.0
        for axis in range(2):
            points[k, axis] = (1 - share) * curve[start, axis] + share * curve[
                (start + 1) % n, axis
            ]
    return points


@njit(nogil=True, cache=True, fastmath=True)
def smooth(curve: np.ndarray, sigma: float) -> np.ndarray:
    """Return the curve smoothed along itself by a Gaussian of `sigma` points."""
    n, reach = len(curve), int(4 * sigma + 1)
    wrapped = np.empty(2 * (n + 2 * reach))
    source = -reach % n
    for i in range(n + 2 * reach):
        wrapped[2 * i], wrapped[2 * i + 1] = curve[source, 0], curve[source, 1]
        source = source + 1 if source < n - 1 else 0
    total, smoothed = 0.0, np.zeros(2 * n)
    for shift in range(2 * reach + 1):
        weight = np.exp(-0.5 * ((shift - reach) / sigma) ** 2)
        total += weight
        shifted = wrapped[2 * shift :]
        for i in range(2 * n):
            smoothed[i] += weight * shifted[i]
    for i in range(2 * n):
        smoothed[i] /= total
    return smoothed.reshape(n, 2)


def convex_hull(curve: np.ndarray) -> np.ndarray:
    """Return the points of the curve that are the corners of its convex hull."""
    single = (curve - curve[0]).astype(np.float32)  # OpenCV takes no double precision
    return curve[cv2.convexHull(single, returnPoints=False).ravel()]


def as_complex(curve: np.ndarray) -> np.ndarray:
    """Return the points as n complex numbers, without copying a contiguous float array."""
    return np.ascontiguousarray(curve, dtype=np.float64).view(np.complex128)[:, 0]


def following(values: np.ndarray) -> np.ndarray:
    """Return each point's successor on the closed curve."""
    return np.concatenate((values[1:], values[:1]))


@njit(nogil=True, cache=True)
def turning_angles(curve: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the angle turned at each point (radians) and the length of the edge before it."""
    angles, edges = np.empty(len(curve)), np.empty(len(curve))
    for i in range(-1, len(curve) - 1):
        ay, ax = curve[i, 0] - curve[i - 1, 0], curve[i, 1] - curve[i - 1, 1]
        by, bx = curve[i + 1, 0] - curve[i, 0], curve[i + 1, 1] - curve[i, 1]
        angles[i] = np.arctan2(ay * bx - ax * by, ay * by + ax * bx)
        edges[i] = np.sqrt(ay * ay + ax * ax)
    return angles, edges


@njit(nogil=True, cache=True)
def principal_axes(curve: np.ndarray) -> tuple[float, float, float]:
    """Return the major axis, minor axis and heading (radians) of the ellipse of equal moments."""
    total = y = x = yy = xx = yx = 0.0
    for i in range(len(curve)):  # sum over the triangles that each edge forms with the first point
        ay, ax = curve[i - 1, 0] - curve[0, 0], curve[i - 1, 1] - curve[0, 1]
        by, bx = curve[i, 0] - curve[0, 0], curve[i, 1] - curve[0, 1]
        weight = ay * bx - ax * by
        total += weight
        y += weight * (ay + by) / 3
        x += weight * (ax + bx) / 3
        yy += weight * (ay * ay + ay * by + by * by) / 6
        xx += weight * (ax * ax + ax * bx + bx * bx) / 6
        yx += weight * ((ay + by) * (ax + bx) + ay * ax + by * bx) / 12
    y, x = y / total, x / total
    yy, xx, yx = yy / total - y * y, xx / total - x * x, yx / total - y * x
    mean, stretch = (yy + xx) / 2, np.hypot((yy - xx) / 2, yx)
    major, minor = 4 * np.sqrt(mean + stretch), 4 * np.sqrt(max(mean - stretch, 0.0))
    return major, minor, np.arctan2(2 * yx, yy - xx) / 2
