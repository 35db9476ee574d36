"""The gradient-vector-flow snake of Xu and Prince (1998), as Chen et al. (2016) used it."""

from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from cellnb.errors import InputError
from cellnb.measure.curves import distance, perimeter, resample, signed_area

STRIDE = 100  # this many of the paper's time steps are taken as one
MAX_STEPS = 5_000


@dataclass(frozen=True)
class Snake:
    """The mechanics of the snake. The first five defaults are the paper's.

    Raising `elasticity` (α) pulls the snake out of bays, and raising `rigidity` (β) rounds its
    tips, each in proportion to `external_weight`, the pull of the image. `viscosity` (γ) slows
    it. `flow_smoothing` (μ) blurs the flow at the edges. `pressure`, in units of the flow, pushes
    the snake across background into bays whose mouths the flow alone cannot pass; 0 turns it off.
    """

    elasticity: float = 2e-5
    rigidity: float = 5e-5
    viscosity: float = 0.2
    external_weight: float = 1e-3
    spacing_px: tuple[float, float] = (2.0, 3.0)
    flow_smoothing: float = 0.1
    pressure: float = 1.5

    def __post_init__(self) -> None:
        positive = (self.viscosity, self.external_weight, self.flow_smoothing, self.spacing_px[0])
        if not (min(positive) > 0 and min(self.elasticity, self.rigidity, self.pressure) >= 0):
            raise InputError(f"The snake's settings must be positive: {self}.")
        if not self.spacing_px[1] > self.spacing_px[0] >= 1:
            raise InputError("The snake's spacing must be a range that starts at 1 px or more.")


def edge_map(cellness: np.ndarray) -> np.ndarray:
    """Return the steepness of an image that goes from 0 on the background to 1 on the cell."""
    return cv2.magnitude(*_gradient(cv2.GaussianBlur(cellness, (0, 0), 0.6))) * 2


def gradient_vector_flow(edges: np.ndarray, smoothing: float = 0.1) -> np.ndarray:
    """Return the (rows, columns, 2) field that leads to the ridges of an edge map from anywhere.

    It minimises μ|∇v|² + |∇f|²|v − ∇f|². Diffusion would need as many sweeps as the square of a
    bay's width, so the field is solved on a pyramid, with a few sweeps on each level.
    """
    down, across = _gradient(edges)
    weight = down * down + across * across
    levels = [cv2.merge([down * weight, across * weight, weight]) / np.float32(smoothing)]
    while min(levels[-1].shape[:2]) > 8:
        levels.append(4 * cv2.pyrDown(levels[-1]))
    flow = np.zeros((1, 1, 2), np.float32)
    for depth, level in reversed(list(enumerate(levels))):
        flow = cv2.resize(flow, level.shape[1::-1], interpolation=cv2.INTER_LINEAR)
        _relax(flow, level, 3 * 2**depth)
    return flow


def convex_hull(region: np.ndarray, margin: float = 1.0) -> np.ndarray:
    """Return the (row, column) convex hull of a binary image, `margin` pixels clear of it."""
    points = cv2.convexHull(cv2.findNonZero(region.view(np.uint8))).reshape(-1, 2)[:, ::-1]
    corners = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]]) * margin
    hull = cv2.convexHull((points[:, None] + corners).reshape(-1, 2).astype(np.float32))
    return hull.reshape(-1, 2).astype(np.float64)


def fit_snake(
    start: np.ndarray,
    flow: np.ndarray,
    cellness: np.ndarray,
    snake: Snake,
    max_steps: int = MAX_STEPS,
) -> tuple[np.ndarray, bool]:
    """Let a snake move from `start` until it rests; return its points and whether it did.

    It follows γ ∂x/∂t = α x″ − β x⁗ + κ F, where F is the unit flow plus the pressure. A stiff
    snake takes shorter steps, so that the scheme stays stable.
    """
    start = np.ascontiguousarray(start if signed_area(start) > 0 else start[::-1])
    tension = snake.elasticity / snake.external_weight
    stiffness = snake.rigidity / snake.external_weight
    step = min(STRIDE * snake.external_weight / snake.viscosity, 0.75) / (1 + snake.pressure / 3)
    step = min(step, 1 / (4 * tension + 16 * stiffness + 1e-9))
    forces = cv2.merge([flow, (2 * cellness - 1) * np.float32(snake.pressure)])
    shortest, longest = snake.spacing_px
    points, rested = _evolve(
        start, forces, tension, stiffness, step, (shortest + longest) / 4, max_steps
    )
    return points, rested


def spaced(curve: np.ndarray, shortest: float, longest: float) -> np.ndarray:
    """Return points on a closed curve whose straight distances all lie in the given range."""
    for share in np.linspace(0.05, 0.95, 46):
        points = _stride_along(curve, shortest + share * (longest - shortest))
        if len(points) < 3 or shortest <= distance(points, 0, len(points) - 1) <= longest:
            break
    return points


def _gradient(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    down, across = (cv2.Sobel(image, cv2.CV_32F, dx, 1 - dx, scale=1 / 8) for dx in (0, 1))
    return down, across


@njit(nogil=True, cache=True, fastmath=True)
def _relax(flow: np.ndarray, pull: np.ndarray, sweeps: int) -> None:
    """Gauss-Seidel sweeps, in red-black order so that no direction is favoured."""
    rows, columns = flow.shape[:2]
    for half in range(2 * sweeps):
        for y in range(rows):
            up, down = max(y - 1, 0), min(y + 1, rows - 1)
            for x in range((y + half) % 2, columns, 2):
                left, right = max(x - 1, 0), min(x + 1, columns - 1)
                share = 1 / (4 + pull[y, x, 2])
                for k in range(2):
                    around = (
                        flow[up, x, k] + flow[down, x, k] + flow[y, left, k] + flow[y, right, k]
                    )
                    flow[y, x, k] = (around + pull[y, x, k]) * share


@njit(nogil=True, cache=True)
def _sample(image: np.ndarray, y: float, x: float, k: int) -> float:
    y, x = min(max(y, 0.0), image.shape[0] - 1.001), min(max(x, 0.0), image.shape[1] - 1.001)
    row, column = int(y), int(x)
    v, u = y - row, x - column
    top = (1 - u) * image[row, column, k] + u * image[row, column + 1, k]
    bottom = (1 - u) * image[row + 1, column, k] + u * image[row + 1, column + 1, k]
    return (1 - v) * top + v * bottom


@njit(nogil=True, cache=True)
def _evolve(
    start: np.ndarray,
    forces: np.ndarray,
    tension: float,
    stiffness: float,
    step: float,
    half_spacing: float,
    max_steps: int,
) -> tuple[np.ndarray, bool]:
    """Move the snake along its normals.

    The middles of its edges move with its points, so that no spike slips through between two.
    A point's neighbours in the mechanics are therefore two places away.
    """
    points = resample(start, half_spacing)
    least, stalls, period = signed_area(points), 0, int(4 / step) + 1
    for count in range(1, max_steps + 1):
        n, moved = len(points), points.copy()
        for i in range(n):
            y, x = points[i, 0], points[i, 1]
            before, after, ahead = i - 1, (i + 1) % n, (i + 2) % n
            span = distance(points, before, after) + 1e-9
            out_y = (points[after, 1] - points[before, 1]) / span
            out_x = (points[before, 0] - points[after, 0]) / span
            flow_y, flow_x = _sample(forces, y, x, 0), _sample(forces, y, x, 1)
            push = (flow_y * out_y + flow_x * out_x) / (np.sqrt(flow_y**2 + flow_x**2) + 0.05)
            push += _sample(forces, y, x, 2)
            for k, outward in enumerate((out_y, out_x)):
                near = points[i - 2, k] + points[ahead, k] - 2 * points[i, k]
                far = points[i - 4, k] + points[(i + 4) % n, k] - 2 * points[i, k]
                push += (tension * near - stiffness * (far - 4 * near)) * outward
            moved[i, 0] += step * push * out_y
            moved[i, 1] += step * push * out_x
        points = moved
        if count % (period // 8 + 1) == 0:
            points = resample(_untangled(moved), half_spacing)
        if count % period == 0:
            area = signed_area(points)
            if area > least - 1:  # no more shrinking: shorter steps take out the last jitter
                step, stalls = step / 2, stalls + 1
            least = min(least, area)
            if stalls == 3 or area < 4:
                return points, area >= 4
    return points, False


@njit(nogil=True, cache=True)
def _side(points: np.ndarray, edge: int, point: int) -> bool:
    y, x = points[edge - 1, 0], points[edge - 1, 1]
    across = (points[edge, 0] - y) * (points[point, 1] - x)
    return across > (points[edge, 1] - x) * (points[point, 0] - y)


@njit(nogil=True, cache=True)
def _untangled(points: np.ndarray) -> np.ndarray:
    """Cut off the loops where the snake has crossed itself; pressure would inflate them."""
    n, longest = len(points), 1e-9
    for i in range(n):
        longest = max(longest, distance(points, i - 1, i))
    kept, count, i = np.empty((n, 2)), 0, 0
    while i < n:
        j = i + 2
        while j < n - (i == 0):
            gap = int(distance(points, i, j) / longest) - 2  # so many more edges are out of reach
            crosses = gap < 0 and _side(points, i, j - 1) != _side(points, i, j)
            if crosses and _side(points, j, i - 1) != _side(points, j, i):
                if 2 * signed_area(points[i:j]) > signed_area(points):
                    return points[i:j]
                i = j
                j += 1
            j += max(gap, 0) + 1
        kept[count, 0], kept[count, 1] = points[i, 0], points[i, 1]
        count, i = count + 1, i + 1
    return kept[:count]


@njit(nogil=True, cache=True)
def _stride_along(curve: np.ndarray, stride: float) -> np.ndarray:
    """Walk round the curve as with a pair of dividers."""
    points = np.empty((int(perimeter(curve) / stride) + 2, 2))
    points[0, 0], points[0, 1] = curve[0, 0], curve[0, 1]
    count, i, n = 1, 0, len(curve)
    while i < n:
        y, x = curve[i, 0] - points[count - 1, 0], curve[i, 1] - points[count - 1, 1]
        dy, dx = curve[(i + 1) % n, 0] - curve[i, 0], curve[(i + 1) % n, 1] - curve[i, 1]
        if (y + dy) ** 2 + (x + dx) ** 2 < stride**2:
            i += 1
            continue
        a, b, c = dy * dy + dx * dx, y * dy + x * dx, y * y + x * x - stride**2
        t = (np.sqrt(max(b * b - a * c, 0.0)) - b) / a
        points[count, 0], points[count, 1] = curve[i, 0] + t * dy, curve[i, 1] + t * dx
        count += 1
    # A last point that falls next to the first is dropped, which lengthens the closing edge.
    return points[: count - (distance(points, 0, count - 1) < stride / 2)]
