"""The optical thickness of simulated cells, in styles that range over many cell lines."""

from dataclasses import dataclass

import cv2
import numpy as np

from cellnb.simulate.phase_cells import smooth_noise
from cellnb.train.crops import blur, log_uniform, rotation


@dataclass(frozen=True)
class Style:
    """What the cells of one field share. Heights are phase shifts in radians, lengths pixels."""

    edge: float
    dome: float
    ruffles: float
    grain: float
    grain_px: float
    vesicles: float
    nucleus_size: float
    nucleus_dip: float
    nucleus_grain: float
    nucleoli: float


def any_style(rng: np.random.Generator) -> Style:
    """Draw the style of some cell line."""
    return Style(
        edge=log_uniform(rng, 0.04, 0.3),
        dome=log_uniform(rng, 0.15, 0.8),
        ruffles=log_uniform(rng, 0.02, 0.25),
        grain=log_uniform(rng, 0.025, 0.14),
        grain_px=rng.uniform(1.7, 3),
        vesicles=log_uniform(rng, 0.03, 0.35),
        nucleus_size=rng.uniform(0.22, 0.4),
        nucleus_dip=rng.uniform(-0.05, 0.16),
        nucleus_grain=rng.uniform(0.2, 0.65),
        nucleoli=rng.uniform(0.12, 0.5),
    )


def _from_nucleus(
    rng: np.random.Generator, depth: np.ndarray, size: float
) -> tuple[np.ndarray, float]:
    """Return each pixel's x, y in radii of an oval nucleus, and that radius."""
    moments = cv2.moments(depth * depth)
    angle = 0.5 * np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"])
    deepest = float(depth.max())
    radius = min(0.8 * deepest, size * np.sqrt(np.count_nonzero(depth)), rng.uniform(9, 15)) + 0.5
    centre = np.array(cv2.minMaxLoc(blur(depth, 2))[3]) + rng.normal(0, 0.15 * deepest, 2)
    offsets = np.indices(depth.shape)[::-1] - centre[:, None, None]
    oval = rng.uniform(1, 1.3)
    axes = np.diag([1 / oval, oval]) @ rotation(rng.normal(0, 0.3) - angle) / radius
    return np.tensordot(axes, offsets, 1).astype(np.float32), radius


def body(
    rng: np.random.Generator, mask: np.ndarray, style: Style, *, rounded: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return the smooth height of the cell in `mask`, and the texture that lies on it."""
    depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5)
    deepest = float(depth.max())
    arch = np.sqrt(np.maximum(1 - (1 - depth / deepest) ** 2, 0))
    grains = smooth_noise(rng, mask.shape, style.grain_px)
    if rounded:
        return arch * log_uniform(rng, 0.8, 4), (0.03 + 2 * style.grain) * grains * arch
    place, radius = _from_nucleus(rng, depth, style.nucleus_size * rng.lognormal(0, 0.12))
    away = np.hypot(*place)
    outside = np.clip((away - 0.9) * radius / 1.5, 0, 1)
    around = np.exp(-((away / rng.uniform(2, 4.5)) ** 2))
    thick = rng.lognormal(0, 0.35) * np.clip(14 / deepest, 0.5, 1.3)
    height = style.edge * np.tanh(depth / 1.5) + style.dome * arch * (0.3 + 0.7 * around)
    texture = style.ruffles * np.exp(-depth / 2.5) * smooth_noise(rng, mask.shape, 12).clip(0, 2)
    specks = (smooth_noise(rng, mask.shape, 3) - 1).clip(0) * rng.choice([-1, 1.5, 1.5])
    specks *= (1 + smooth_noise(rng, mask.shape, 14)).clip(0) * style.vesicles
    cytoplasm = style.grain * (grains + 0.5 * smooth_noise(rng, mask.shape, 6)) + specks
    inner = style.nucleus_grain
    texture += cytoplasm * rng.lognormal(0, 0.4) * (inner + outside * (0.35 + around - inner))
    texture -= style.nucleus_dip * rng.uniform(0.4, 1.3) * (1 - outside)
    for spot in rng.normal(0, 0.3, (rng.integers(1, 4), 2, 1, 1)).astype(np.float32):
        squared = np.square(place - spot).sum(0) / rng.uniform(0.03, 0.08)
        texture += style.nucleoli * rng.uniform(0.5, 1.2) * np.exp(-squared)
    return thick * height, texture * np.tanh(depth / 1.5)
