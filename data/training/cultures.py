"""Simulated cultures, as maps of optical thickness that `optics` photographs crop by crop."""

from dataclasses import replace

import cv2
import numpy as np
from scipy import ndimage

from cellnb.geometry.binary import one_piece_each
from cellnb.simulate.phase_cells import Build, draw_outline, smooth_noise
from cellnb.simulate.phase_optics import debris
from cellnb.train.crops import blur, log_uniform, rotation
from cellnb.train.empty_fields import SHAPE, SIDE
from cellnb.train.outlined import UNKNOWN, Example
from data.training.bodies import any_style, body

Window = tuple[slice, ...]
BORDER = 160  # cells are laid out on a larger dish, so that the frame cuts them as a real one does
DISH = (SIDE + 2 * BORDER,) * 2
FIELD = np.s_[BORDER:-BORDER, BORDER:-BORDER]


def _filled(polygons: list[np.ndarray]) -> tuple[Window, np.ndarray] | None:
    """Return the window and mask of x, y polygons, unless they leave the dish."""
    points = np.concatenate(polygons)
    low, high = points.min(0).astype(int) - 3, points.max(0).astype(int) + 4
    if low.min() < 0 or high.max() > DISH[0]:
        return None
    mask = np.zeros((high - low)[::-1], np.uint8)
    for polygon in polygons:
        cv2.fillPoly(mask, [np.round(8 * (polygon - low)).astype(np.int32)], 1, shift=3)
    return np.s_[low[1] : high[1], low[0] : high[0]], mask.view(bool)


def _ribbon(path: np.ndarray, half_width: np.ndarray) -> np.ndarray:
    """Return the x, y polygon around a path of complex points."""
    heading = np.gradient(path)
    side = 1j * heading / np.abs(heading) * half_width
    around = np.concatenate([path + side, (path - side)[::-1]])
    return np.column_stack([around.real, around.imag])


def _process(rng: np.random.Generator, start: complex, angle: float, length: float) -> np.ndarray:
    """Return the polygon of a thin process that tapers from a cell's body."""
    turns = angle + np.cumsum(rng.normal(0, 0.07, 16))
    taper = np.exp(-np.linspace(0, rng.uniform(2, 5), 16)) * rng.uniform(3, 7)
    return _ribbon(start + np.cumsum(np.exp(1j * turns)) * length / 16, taper + 0.3)


def _spindle(
    rng: np.random.Generator, centre: complex, course: np.ndarray, *, size: complex, stray: float
) -> list[np.ndarray]:
    """Return the polygons of a spindle that follows the angles `course`, give or take `stray`.

    The real part of `size` is its length, and the imaginary part its width.
    """
    own, bend = rng.normal(0, stray), rng.normal(0, 0.015)
    arms = []
    for sign in (-1, 1):
        points = [centre]
        for step in range(16):
            at = np.clip([points[-1].imag, points[-1].real], 0, DISH[0] - 1).astype(int)
            angle = course[at[0], at[1]] + own + sign * bend * step
            points.append(points[-1] + sign * np.exp(1j * angle) * size.real / 32)
        arms.append(points)
    path, along = np.array(arms[0][:0:-1] + arms[1]), np.linspace(-1, 1, 33)
    belly = np.exp(-(((along - rng.normal(0, 0.2)) / rng.uniform(0.25, 0.9)) ** 2))
    profile = (0.25 + 0.75 * belly) * (1 - along**2) ** rng.uniform(0.25, 0.7)
    if rng.random() < 0.3:  # a lamella leads
        profile += rng.uniform(0.3, 1.1) * np.exp(-(((along - 0.85) / 0.3) ** 2))
    profile *= 1 + 0.08 * smooth_noise(rng, (1, 33), 5)[0]
    polygons = [_ribbon(path, 0.5 * size.imag * profile + 0.3)]
    if rng.random() < 0.2:
        polygons.append(
            _process(rng, path[16], rng.uniform(0, 7), rng.uniform(0.2, 0.5) * size.real)
        )
    return polygons


def _culture(rng: np.random.Generator, phase: np.ndarray, labels: np.ndarray) -> Example:
    """Cut the field out of a dish, and litter it. Nothing is learnt from cut-off pieces."""
    labels = labels[FIELD]
    whole = one_piece_each(labels, least_area=40)
    litter = debris(rng, SHAPE, int(log_uniform(rng, 2, 400))) * log_uniform(rng, 0.3, 1.2)
    known = np.where((labels > 0) & (whole == 0), UNKNOWN, whole)
    return Example(phase[FIELD] + litter, known.astype(np.int16))


def streams(rng: np.random.Generator) -> Example:
    """Simulate spindles that lie in streams, touch and cross, among flat and rounded cells."""
    style, length, width = any_style(rng), log_uniform(rng, 70, 190), log_uniform(rng, 10, 21)
    style = replace(style, edge=0.4 * style.edge, ruffles=0.5 * style.ruffles)
    course = rng.uniform(0, np.pi) + rng.uniform(0.2, 1) * smooth_noise(rng, DISH, 260)
    fertile = smooth_noise(rng, DISH, 130) > rng.uniform(-2, 0.2)
    stray, overlap = log_uniform(rng, 0.06, 1), rng.uniform(0.1, 0.35)
    flat_share, round_share = rng.uniform(0, 0.3), rng.uniform(0, 0.4) ** 2
    labels, (phase, top) = np.zeros(DISH, np.int32), np.zeros((2, *DISH), np.float32)
    for label in range(1, int(log_uniform(rng, 0.5, 9) * SIDE**2 / length / width)):
        x, y = rng.integers(BORDER - 30, BORDER + SIDE + 30, 2)
        if labels[y, x] or not (fertile[y, x] or rng.random() < 0.1):
            continue
        kind = rng.random()
        if kind < round_share:
            build = Build(rng.uniform(180, 450), rng.uniform(1, 1.6), 0, 0.1)
        else:
            build = Build(length * width * rng.lognormal(0, 0.5), rng.uniform(1.3, 5), 0, 1.2)
        if kind < round_share + flat_share:
            polygons = [
                draw_outline(rng, build, course[y, x] + rng.normal(0, stray)) + np.array([x, y])
            ]
        else:
            size = complex(length * rng.lognormal(0, 0.42), width * rng.lognormal(0, 0.22))
            polygons = _spindle(rng, complex(x, y), course, size=size, stray=stray)
        if (found := _filled(polygons)) and np.mean(labels[found[0]][found[1]] > 0) <= overlap:
            window, mask = found
            height, texture = body(rng, mask, style, rounded=kind < round_share)
            if kind < round_share:
                height = height * style.dome * 1.5 / height.max() * rng.lognormal(0, 0.3)
            labels[window][mask & (height > top[window])] = label
            phase[window] += height + texture - 0.5 * np.minimum(height, top[window])
            np.maximum(top[window], height, out=top[window])
    return _culture(rng, phase, labels)


def _packed(rng: np.random.Generator) -> tuple[np.ndarray, set[int]]:
    """Return labels of cells that press against each other, and which of them are rounded."""
    area, aspect = log_uniform(rng, 330, 4500), log_uniform(rng, 1.1, 2.8)
    spikiness, crowding = rng.uniform(0.1, 1.1), rng.uniform(1.15, 1.9)
    round_share = 0.6 if rng.random() < 0.08 else rng.uniform(0, 0.35) ** 2
    processes = rng.uniform(1, 3) if rng.random() < 0.25 else 0.1
    course = rng.uniform(0, np.pi) + smooth_noise(rng, DISH, 200)
    fertile = smooth_noise(rng, DISH, rng.uniform(2, 6) * np.sqrt(area)) > rng.uniform(-1.6, 1)
    sizes = area * np.exp(0.3 * smooth_noise(rng, DISH, 150))
    labels, claim = np.zeros(DISH, np.int32), np.zeros(DISH, np.float32)
    taken, rounded = np.zeros(DISH, bool), set()
    for label in range(1, int(log_uniform(rng, 1.5, 9) * SIDE**2 / area)):
        x, y = rng.integers(BORDER - 30, BORDER + SIDE + 30, 2)
        if taken[y, x] or not (fertile[y, x] or rng.random() < 0.02):
            continue
        if rng.random() < round_share:
            rounded.add(label)
            build = Build(rng.uniform(200, 520), rng.uniform(1, 1.3), 0, 0.05)
        else:
            own = crowding * sizes[y, x] * rng.lognormal(0, 0.35)
            build = Build(own, max(aspect * rng.lognormal(0, 0.3), 1), 0, spikiness)
        angle = course[y, x] + rng.normal(0, 0.5)
        polygons = [draw_outline(rng, build, angle) + np.array([x, y])]
        for _ in range(0 if label in rounded else rng.poisson(processes)):
            way = angle + rng.choice([0, np.pi]) + rng.normal(0, 0.8)
            reach = np.sqrt(build.area) * rng.uniform(0.9, 2.2)
            polygons.append(_process(rng, complex(x, y), way, reach))
        if found := _filled(polygons):
            window, mask = found
            depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5)
            depth *= (4 if label in rounded else 1) / np.sqrt(depth.max())
            labels[window][depth > claim[window]] = label
            np.maximum(claim[window], depth, out=claim[window])
            taken[window] |= cv2.dilate(mask.view(np.uint8), None).view(bool)
    return labels, rounded


def _tiled(rng: np.random.Generator) -> tuple[np.ndarray, set[int]]:
    """Return labels of an epithelium's convex cells, and which of them are rounded."""
    radius, aspect = log_uniform(rng, 8, 24), rng.uniform(1, 1.8)
    radii = radius * np.exp(0.2 * smooth_noise(rng, DISH, 110))
    course = rng.uniform(0, np.pi) + 1.5 * smooth_noise(rng, DISH, 120)
    fertile = smooth_noise(rng, DISH, rng.uniform(5, 12) * radius) > rng.uniform(-1.5, 0.7)
    wavy = np.indices(DISH, np.float32)[::-1]
    wavy += 0.07 * radius * np.array([smooth_noise(rng, DISH, 1.3 * radius) for _ in "xy"])
    labels, claim = np.zeros(DISH, np.int32), np.zeros(DISH, np.float32)
    taken, rounded, round_share = np.zeros(DISH, bool), set(), rng.uniform(0, 0.25) ** 2
    for label in range(1, int(2.5 * (SIDE / radius) ** 2)):
        x, y = rng.integers(BORDER - 30, BORDER + SIDE + 30, 2)
        if taken[y, x] or not fertile[y, x]:
            continue
        own = min(radii[y, x] * rng.lognormal(0, 0.17), 40)
        oval = np.sqrt(np.clip(aspect * rng.lognormal(0, 0.25), 1, 3.5))
        if rng.random() < round_share:
            rounded.add(label)
            own, oval = rng.uniform(6, 9), 1
        reach = int(1.6 * own * oval) + 4
        window = np.s_[y - reach : y + reach, x - reach : x + reach]
        axes = np.diag([1 / oval, oval]) @ rotation(rng.normal(course[y, x], 0.5)) / own
        away = np.hypot(*np.tensordot(axes, wavy[:, *window] - [[[x]], [[y]]], 1))
        mine = (2 - away * away) * (6 if label in rounded else 1)
        labels[window][mine > claim[window]] = label
        np.maximum(claim[window], mine, out=claim[window])
        taken[window] |= away < 1.4
    return labels, rounded


def _seams(rng: np.random.Generator, labels: np.ndarray) -> np.ndarray:
    """Return the thin grooves between cells, which fade out here and there."""
    lines = cv2.morphologyEx(labels.astype(np.int16), cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    between = (lines > 0) & cv2.erode((labels > 0).view(np.uint8), None).view(bool)
    strength = (0.8 + 0.5 * smooth_noise(rng, DISH, 14) + 0.4 * smooth_noise(rng, DISH, 90)).clip(0)
    return blur(between.astype(np.float32), 0.7) * strength * log_uniform(rng, 0.03, 0.45)


def colonies(rng: np.random.Generator) -> Example:
    """Simulate anything from scattered cells to a sheet, whose borders show only here and there."""
    style, (labels, rounded) = any_style(rng), (_tiled if rng.random() < 0.45 else _packed)(rng)
    heights, textures = np.zeros((2, *DISH), np.float32)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if box:
            window = tuple(slice(side.start - 2, side.stop + 2) for side in box)
            height, texture = body(rng, labels[window] == label, style, rounded=label in rounded)
            if label in rounded and rng.random() < 0.6:  # so thick that it turns bright
                height = 0.5 * (height > 0) - rng.uniform(0.6, 1.5) * (height / height.max()) ** 2
            heights[window] += height
            textures[window] += texture
    spread = ((labels > 0) & ~np.isin(labels, list(rounded))).astype(np.float32)
    level = blur(heights * spread, 4) / np.maximum(blur(spread, 4), 1e-3)
    fused = (rng.uniform(0.3, 1.1) + 0.3 * smooth_noise(rng, DISH, 18)).clip(0, 1) * spread
    heights += fused * (2 * blur(spread, 3) - 1).clip(0) * (level - heights)
    return _culture(rng, heights + textures - _seams(rng, labels), labels)


def as_thickness(rng: np.random.Generator, real: Example) -> Example:
    """Guess the thickness of real cells: a dome on each outline, with its photographed texture."""
    inner = cv2.morphologyEx(real.labels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
    depth = cv2.distanceTransform((inner & (real.labels > 0)).view(np.uint8), cv2.DIST_L2, 5)
    deepest = np.maximum(ndimage.maximum_filter(depth, 41), 1)
    dome = blur(np.sqrt(depth / deepest) * np.minimum(deepest / 8, 1), 1)
    detail = np.arcsinh(blur(real.image, 4) - real.image)
    far = cv2.dilate((real.labels > 0).view(np.uint8), np.ones((15, 15), np.uint8)) == 0
    texture = detail * (np.tanh(depth / 4) + 0.6 * far)
    return Example(0.5 * dome + log_uniform(rng, 0.05, 0.2) * texture, real.labels)
