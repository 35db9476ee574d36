"""Geometry of closed curves, held as (n, 2) arrays whose last point is joined to the first."""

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
    for i in range(n + 2 * reach):
        source = (i - reach) % n
        wrapped[2 * i], wrapped[2 * i + 1] = curve[source, 0], curve[source, 1]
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


def as_complex(curve: np.ndarray) -> np.ndarray:
    """Return the points as n complex numbers, without copying a contiguous float array."""
    return np.ascontiguousarray(curve, dtype=np.float64).view(np.complex128)[:, 0]


def following(values: np.ndarray) -> np.ndarray:
    """Return each point's successor on the closed curve."""
    return np.concatenate((values[1:], values[:1]))


def preceding(values: np.ndarray) -> np.ndarray:
    """Return each point's predecessor on the closed curve."""
    return np.concatenate((values[-1:], values[:-1]))


def turning_angles(curve: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the angle turned at each point (radians) and the length of the edge before it."""
    points = as_complex(curve)
    arriving = points - preceding(points)
    return np.angle(following(arriving) * arriving.conj()), np.abs(arriving)


def principal_axes(curve: np.ndarray) -> tuple[float, float, float]:
    """Return the major axis, minor axis and heading (radians) of the ellipse of equal moments."""
    a = as_complex(curve)
    a = a - a.mean()
    b = following(a)
    weight = (a.conj() * b).imag  # twice the area of each triangle (0, a, b)
    weight = weight / weight.sum()
    middle = a + b
    centroid = weight @ middle / 3
    spread = weight @ (middle * middle.conj() - a * b.conj()).real / 6 - abs(centroid) ** 2
    stretch = weight @ (middle * middle - a * b) / 6 - centroid**2
    major, minor = (spread + abs(stretch)) / 2, max(spread - abs(stretch), 0) / 2
    return 4 * major**0.5, 4 * minor**0.5, float(np.angle(stretch)) / 2
