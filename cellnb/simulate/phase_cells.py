"""Outlines and optical thickness of simulated adherent cells, and their places in a field."""

from dataclasses import dataclass

import cv2
import numpy as np

OUTLINE_POINTS = 160


@dataclass(frozen=True)
class Build:
    """How one cell is built. Lengths are in pixels and `thickness` is a phase shift in radians."""

    area: float
    aspect: float
    thickness: float
    spikiness: float = 1.0


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], scale: float) -> np.ndarray:
    """Return noise of about unit SD whose grains are `scale` pixels wide."""
    coarse = rng.standard_normal([int(n / scale) + 3 for n in shape], dtype=np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def draw_outline(rng: np.random.Generator, build: Build, angle: float) -> np.ndarray:
    """Return (n, 2) x, y points of a bent body with pointed processes, centred on the origin."""
    theta = np.linspace(0, 2 * np.pi, OUTLINE_POINTS, endpoint=False)
    radius = np.ones_like(theta)
    for order in range(2, 8):
        radius += rng.normal(0, 0.16 / order) * np.cos(order * theta + rng.uniform(0, 2 * np.pi))
    poles = np.array([0, np.pi]) + rng.normal(0, 0.15, 2)
    for tip in [*poles, *rng.uniform(0, 2 * np.pi, rng.integers(1, 5))]:
        away = np.abs((theta - tip + np.pi) % (2 * np.pi) - np.pi)
        radius += build.spikiness * rng.uniform(0.1, 0.9) * np.exp(-away / rng.uniform(0.12, 0.35))
    stretch = 1 + (build.aspect - 1) / (1 + 0.25 * build.spikiness)
    x, y = stretch * radius * np.cos(theta), radius * np.sin(theta)
    y += rng.normal(0, 0.13) * x**2 / stretch
    turned = (x + 1j * y) * np.exp(1j * angle)
    points = np.column_stack([turned.real, turned.imag]).astype(np.float32)
    return (points - points.mean(0)) * np.sqrt(build.area / cv2.contourArea(points))


def optical_thickness(rng: np.random.Generator, mask: np.ndarray, build: Build) -> np.ndarray:
    """Return the phase shift over `mask`: a thin ruffled rim, and a grainy dome with a nucleus."""
    depth = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 5)
    deepest = float(depth.max())
    row, column = np.unravel_index(cv2.GaussianBlur(depth, (0, 0), 2).argmax(), mask.shape)
    rows, columns = np.indices(mask.shape, dtype=np.float32)
    radius = min(0.62 * deepest, 0.2 * np.sqrt(build.area))
    from_nucleus = np.hypot(rows - row, columns - column) / max(radius, 1)
    nucleus = np.clip(4 * (1 - from_nucleus), 0, 1)
    body = np.exp(-((from_nucleus / 3) ** 2))
    rim = np.exp(-depth / 2.5) * np.clip(smooth_noise(rng, mask.shape, 12), 0, 2)
    phase = np.tanh(depth / 1.5) * (0.3 + 0.3 * rim) + 0.75 * body * np.sqrt(depth / deepest)
    grains = smooth_noise(rng, mask.shape, 2.2) * (0.015 + 0.1 * body * (1 - 0.7 * nucleus))
    phase += grains + 0.04 * smooth_noise(rng, mask.shape, 7) - 0.28 * nucleus
    for dy, dx in rng.normal(0, 0.35 * radius, (rng.integers(1, 4), 2)):
        squared = (rows - row - dy) ** 2 + (columns - column - dx) ** 2
        phase += 0.4 * np.exp(-squared / (0.2 * radius + 0.6) ** 2)
    return (build.thickness * np.clip(phase, 0, None) * mask).astype(np.float32)


def _free_part(
    labels: np.ndarray, outline: np.ndarray, overlap: float
) -> tuple[tuple[slice, ...], np.ndarray] | None:
    """Return the window and mask of an outline's largest free piece, unless too much is taken."""
    low = np.maximum(outline.min(0).astype(int) - 2, 0)
    high = np.minimum(outline.max(0).astype(int) + 3, labels.shape[::-1])
    if (high - low).min() < 3:
        return None
    window = np.s_[low[1] : high[1], low[0] : high[0]]
    whole = np.zeros(labels[window].shape, np.uint8)
    cv2.fillPoly(whole, [np.round(outline - low).astype(np.int32)], 1)
    free = whole * (labels[window] == 0)
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(free, connectivity=4)
    areas = stats[1:, cv2.CC_STAT_AREA]
    if count < 2 or areas.max() < max((1 - overlap) * whole.sum(), 12):
        return None
    return window, pieces == 1 + areas.argmax()


def settle(
    rng: np.random.Generator,
    builds: list[Build],
    shape: tuple[int, int],
    *,
    clustering: float,
    overlap: float = 0.12,
) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Place cells in a field, a share `clustering` of them beside an earlier one and aligned to it.

    Returns labels 1…n, the phase shift, and the index in `builds` of each label. A cell gives up
    at most the share `overlap` of its area to earlier ones, and is left out if it finds no room.
    """
    labels, phase = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    placed: list[int] = []
    poses: list[tuple[np.ndarray, float]] = []
    for index, build in enumerate(builds):
        joins = bool(poses) and rng.random() < clustering
        for attempt in range(40):
            centre, angle = rng.uniform(0, shape[::-1]), rng.uniform(0, np.pi)
            if joins and attempt < 25:
                beside, heading = poses[rng.integers(len(poses))]
                centre = beside + rng.normal(0, 0.8 * np.sqrt(build.area), 2)
                angle = heading + rng.normal(0, 0.3)
            if found := _free_part(labels, draw_outline(rng, build, angle) + centre, overlap):
                window, mask = found
                placed.append(index)
                poses.append((centre, angle))
                labels[window][mask] = len(placed)
                phase[window] += optical_thickness(rng, mask, build)
                break
    return labels, phase, placed
